#include "policy/warn/overlaps.h"

#include <string.h>

#include "base/path.h"
#include "policy/file_verdict.h"
#include "policy/net_verdict.h"

static void warn_of_overridden_path(struct policy_builder *builder, const struct file_rule *grant)
{
    const struct policy *policy = &builder->policy;
    const char *path = grant->pattern.path;
    bool writes = grant->effects & FILE_WRITE;
    struct file_facts facts = {.path = path};
    struct file_verdict verdict = file_check(policy, writes ? FILE_OP_WRITE : FILE_OP_READ, &facts);
    const struct file_rule *denial = verdict.error ? verdict.rule : NULL;
    if (denial && !denial->origin.is_base && !denial->except.count)
        builder_warn(builder, WARN_CHECK,
                     "%s: %s stays %s, since %s beats every grant; narrow that rule, or give it an "
                     "except",
                     grant->origin.text, path, denial->effects & FILE_DENY ? "closed" : "read-only",
                     denial->origin.text);
    else if (!writes && policy->workspace && path_covers(policy->workspace, path) &&
             !file_check(policy, FILE_OP_WRITE, &facts).error && access(path, F_OK) == 0)
        builder_warn(builder, WARN_CHECK,
                     "%s: %s stays writable with the workspace; deny-write would make it read-only",
                     grant->origin.text, path);
}

void warn_of_overridden_grants(struct policy_builder *builder)
{
    VECTOR_FOR_EACH (rule, &builder->policy.files)
        if ((rule->effects & FILE_READ) && !rule->origin.is_base && !rule->pattern.name &&
            strncmp(rule->origin.text, "profile:", strlen("profile:")) != 0)
            warn_of_overridden_path(builder, rule);
    VECTOR_FOR_EACH (rule, &builder->policy.names) {
        const struct name_rule *winner = name_rule_find_override(&builder->policy, rule);
        if (winner && !winner->deny)
            builder_warn(builder, WARN_CHECK,
                         "%s: this plain rule adds nothing, since %s inspects %s%s and only its "
                         "requests pass; remove one of them, or add \"* /**\" to the requests",
                         rule->origin.text, winner->origin.text, winner->wildcard ? "*." : "",
                         winner->name);
    }
}
