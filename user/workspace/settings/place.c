/* Where carried settings go, so that a tool in the sandbox finds them. */
#include <string.h>

#include "base/path.h"
#include "policy/file_verdict.h"
#include "policy/pattern.h"
#include "workspace/settings/carry.h"

bool carry_task_may_read(const struct draft *draft, const char *path)
{
    return !file_judge(&draft->policy, FILE_OP_READ, &(struct file_facts){.path = path}).error;
}

bool carry_shows_real(const struct draft *draft, const char *name)
{
    VECTOR_FOR_EACH (link, &draft->policy.home_links)
        if (path_covers(link->name, name))
            return true;
    return draft->policy.home_mode == HOME_REAL;
}

struct home_file *carry_add_file(struct draft *draft, const char *directory, const char *name,
                                 const char *source)
{
    const struct policy *policy = &draft->policy;
    struct home_file *file = VECTOR_PUSH(&draft->policy.home_files);
    *file = (struct home_file){
        .directory = xstrdup(directory),
        .name = xstrdup(name),
        .source = source ? xstrdup(source) : NULL,
    };
    VECTOR_FOR_EACH (kept, &policy->kept_directories)
        file->is_kept |= !strcmp(*kept, directory);
    return file;
}

struct home_file *carry_add_named_file(struct draft *draft, const char *variable)
{
    AUTO_FREE char *run_directory = path_parent(draft->policy.temp);
    AUTO_FREE char *name = xasprintf("%s.toml", variable); /* mise goes by the ending */
    AUTO_FREE char *path = path_join(run_directory, name);
    carry_set_variable(draft, variable, path);
    return carry_add_file(draft, run_directory, name, NULL);
}

bool carry_is_ruled(const struct draft *draft, const char *name)
{
    VECTOR_FOR_EACH (rule, &draft->policy.env)
        if (glob_matches(rule->name, name, strlen(name)) && (rule->value || getenv(name)))
            return true;
    VECTOR_FOR_EACH (credential, &draft->policy.credentials)
        if (!strcmp(credential->variable, name))
            return true;
    return false;
}

void carry_set_variable(struct draft *draft, const char *name, const char *value)
{
    if (carry_is_ruled(draft, name))
        return;
    *VECTOR_PUSH(&draft->policy.env) =
        (struct env_rule){xstrdup(name), xstrdup(value), origin_of_base()};
}

bool carry_grant(struct draft *draft, const char *path)
{
    draft_add_base(draft, FILE_READ, path, NULL);
    if (carry_task_may_read(draft, path))
        return true;
    file_rule_free(&draft->policy.files.items[--draft->policy.files.count]);
    return false;
}
