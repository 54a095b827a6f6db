#include <ctype.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/file_verdict.h"

static char *take_remedy(struct buffer *remedy)
{
    return remedy->length ? buffer_take(remedy) : NULL;
}

void origin_add_remedy(struct buffer *out, const struct origin *origin)
{
    if (origin->is_base)
        return;
    if (text_starts_with(origin->text, "--"))
        buffer_add_text(out, "remove the option ");
    else if (text_starts_with(origin->text, "profile:"))
        buffer_add_text(out, "do without ");
    else
        buffer_add_text(out, "remove the rule at ");
    buffer_add_text(out, origin->text);
}

char *origin_remedy(const struct origin *origin)
{
    struct buffer remedy = {0};
    origin_add_remedy(&remedy, origin);
    return take_remedy(&remedy);
}

static void add_lifting(struct buffer *out, const struct file_rule *rule)
{
    if (rule->is_absolute)
        return;
    if (rule->protection)
        text_add_flag(out, "--unprotect", rule->protection);
    else
        origin_add_remedy(out, &rule->origin);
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
    if (!object->has_other_links)
        return false;
    struct file_facts alone = *object;
    alone.has_other_links = false;
    return !file_check(policy, op, &alone).error;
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
    AUTO_BUFFER struct buffer other = {0};
    if (rule && rule->effects & FILE_RESTRICTIONS)
        add_lifting(&other, rule);
    return xasprintf("copy it and remove the original, as mv does%s%s", other.length ? "; or " : "",
                     buffer_text(&other));
}

static bool can_be_granted(enum file_op op, const struct file_facts *object)
{
    if (is_decided_without_rules(op, object->path))
        return false;
    return object->type != FILE_TYPE_DEVICE ||
           (op != FILE_OP_CREATE && path_covers("/dev", object->path));
}

void file_add_remedy(struct buffer *out, const struct policy *policy, enum file_op op,
                     const struct file_facts *object, const struct file_verdict *verdict)
{
    if (!verdict->error)
        return;
    if (verdict->rule && (verdict->rule->effects & FILE_RESTRICTIONS)) {
        add_lifting(out, verdict->rule);
    } else if (!can_be_granted(op, object)) {
        return;
    } else if (only_links_refuse(policy, op, object)) {
        text_add_flag(out, "--unprotect", PROTECTION_HARD_LINKS);
    } else if (op == FILE_OP_CONNECT) {
        AUTO_FREE char *destination = xasprintf("unix:%s", object->path);
        text_add_flag(out, "--net", destination);
    } else {
        text_add_flag(out, op == FILE_OP_READ || op == FILE_OP_EXEC ? "--read" : "--write",
                      object->path);
    }
}

char *file_remedy(const struct policy *policy, enum file_op op, const struct file_facts *object,
                  const struct file_verdict *verdict)
{
    struct buffer remedy = {0};
    file_add_remedy(&remedy, policy, op, object, verdict);
    return take_remedy(&remedy);
}
