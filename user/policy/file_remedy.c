#include <ctype.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/file_verdict.h"

char *origin_remedy(const struct origin *origin)
{
    if (origin->is_base)
        return NULL;
    if (text_starts_with(origin->text, "--"))
        return xasprintf("remove the option %s", origin->text);
    if (text_starts_with(origin->text, "profile:"))
        return xasprintf("do without %s", origin->text);
    return xasprintf("remove the rule at %s", origin->text);
}

static char *lift(const struct file_rule *rule)
{
    if (rule->is_absolute)
        return NULL;
    return rule->protection ? text_of_flag("--unprotect", rule->protection)
                            : origin_remedy(&rule->origin);
}

/* No rule allows a change in /proc, or opens the /proc/PID of a process outside the sandbox. */
static bool is_decided_without_rules(enum file_op op, const char *path)
{
    const char *below = path_below("/proc", path);
    return below && ((op != FILE_OP_READ && op != FILE_OP_EXEC) || isdigit((unsigned char)*below));
}

static bool only_links_refuse(const struct policy *policy, enum file_op op,
                              const struct file_facts *object)
{
    struct file_facts alone = *object;
    alone.has_other_links = false;
    return object->has_other_links && !file_check(policy, op, &alone).error;
}

const char *file_reason(const struct policy *policy, enum file_op op,
                        const struct file_facts *object, const struct file_verdict *verdict)
{
    if (!verdict->error)
        return NULL;
    if (only_links_refuse(policy, op, object))
        return "the file has other hard links";
    struct file_facts plain = *object;
    plain.type = FILE_TYPE_REGULAR;
    if (object->type == FILE_TYPE_SYMLINK && !file_check(policy, op, &plain).error)
        return "a symlink here would redirect a restricted path";
    if (object->type != FILE_TYPE_DEVICE || verdict->rule)
        return NULL;
    return op == FILE_OP_CREATE ? "no rule allows making a device" : "no rule opens this device";
}

char *file_move_remedy(const struct file_verdict *verdict)
{
    const struct file_rule *rule = verdict->rule;
    AUTO_FREE char *other = rule && rule->effects & FILE_RESTRICTIONS ? lift(rule) : NULL;
    return xasprintf("copy it and remove the original, as mv does%s%s", other ? "; or " : "",
                     other ? other : "");
}

char *file_remedy(const struct policy *policy, enum file_op op, const struct file_facts *object,
                  const struct file_verdict *verdict)
{
    if (!verdict->error)
        return NULL;
    if (verdict->rule && (verdict->rule->effects & FILE_RESTRICTIONS))
        return lift(verdict->rule);
    if (is_decided_without_rules(op, object->path))
        return NULL;
    if (object->type == FILE_TYPE_DEVICE &&
        (op == FILE_OP_CREATE || !path_covers("/dev", object->path)))
        return NULL;
    if (only_links_refuse(policy, op, object))
        return text_of_flag("--unprotect", PROTECTION_HARD_LINKS);
    if (op == FILE_OP_CONNECT) {
        AUTO_FREE char *destination = xasprintf("unix:%s", object->path);
        return text_of_flag("--net", destination);
    }
    return text_of_flag(op == FILE_OP_READ || op == FILE_OP_EXEC ? "--read" : "--write",
                        object->path);
}
