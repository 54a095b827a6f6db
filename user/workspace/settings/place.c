/* Where carried settings go, so that a tool in the sandbox finds them. */
#include <string.h>

#include "base/path.h"
#include "policy/file_verdict.h"
#include "policy/pattern.h"
#include "workspace/settings/carry.h"

bool carry_task_may_read(const struct policy_builder *builder, const char *path)
{
    return !file_check(&builder->policy, FILE_OP_READ, &(struct file_facts){.path = path}).error;
}

bool carry_is_denied(struct policy_builder *builder, const char *path)
{
    AUTO_RESOLVED struct resolved file = resolver_follow(&builder->resolver, path);
    const struct file_rule *rule =
        file_check(&builder->policy, FILE_OP_READ, &(struct file_facts){.path = file.path}).rule;
    return rule && (rule->effects & FILE_DENY) && !rule->origin.is_base;
}

bool carry_shows_real(const struct policy_builder *builder, const char *name)
{
    VECTOR_FOR_EACH (link, &builder->policy.home_links)
        if (path_covers(link->name, name))
            return true;
    return builder->policy.home_mode == HOME_REAL;
}

struct home_file *carry_add_file(struct policy_builder *builder, const char *directory,
                                 const char *name, const char *source)
{
    struct home_file *file = VECTOR_PUSH(&builder->policy.home_files);
    *file = (struct home_file){
        .directory = xstrdup(directory),
        .name = xstrdup(name),
        .source = xstrdup_or_null(source),
        .is_kept = string_list_has(&builder->policy.kept_directories, directory),
    };
    return file;
}

struct home_file *carry_add_named_file(struct policy_builder *builder, const char *variable)
{
    AUTO_FREE char *run_directory = path_parent(builder->policy.temp);
    AUTO_FREE char *name = xasprintf("%s.toml", variable); /* mise goes by the ending */
    AUTO_FREE char *path = path_join(run_directory, name);
    carry_set_variable(builder, variable, path);
    return carry_add_file(builder, run_directory, name, NULL);
}

bool carry_task_gets_variable(const struct policy_builder *builder, const char *name)
{
    VECTOR_FOR_EACH (rule, &builder->policy.env)
        if (glob_matches(rule->name, name, strlen(name)) && (rule->value || getenv(name)))
            return true;
    VECTOR_FOR_EACH (credential, &builder->policy.credentials)
        if (credential->variable && !strcmp(credential->variable, name))
            return true;
    return false;
}

void carry_set_variable(struct policy_builder *builder, const char *name, const char *value)
{
    if (carry_task_gets_variable(builder, name))
        return;
    *VECTOR_PUSH(&builder->policy.env) =
        (struct env_rule){xstrdup(name), xstrdup(value), origin_of_base()};
}

bool carry_grant(struct policy_builder *builder, const char *path)
{
    builder_add_base(builder, FILE_READ, path, NULL);
    if (carry_task_may_read(builder, path))
        return true;
    file_rule_free(&builder->policy.files.items[--builder->policy.files.count]);
    return false;
}
