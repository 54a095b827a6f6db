#include "workspace/load.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/read/reader.h"
#include "policy/rule_index.h"

/* The flag as it could be pasted, but for a variable's value, which may be a secret. */
static char *describe_flag(const struct policy_flag *flag)
{
    bool is_env = !strcmp(flag->name, "--env");
    AUTO_FREE char *value = xstrndup(flag->value, strcspn(flag->value, is_env ? "=" : ""));
    return text_of_flag(flag->name, value);
}

static int apply_flag(struct policy_builder *builder, const struct setting *setting,
                      const struct policy_flag *flag, struct error *error)
{
    AUTO_FREE char *origin = describe_flag(flag);
    struct source source = {origin, origin, builder->current_directory, false};
    int result = setting_apply(builder, setting, &source, flag->value, error);
    return result ? error_set(error, -result, "%.300s: %s", origin, error->text) : 0;
}

/* Flags come after every file and profile, so that they win wherever they stand. */
static int read_flags(struct policy_builder *builder, struct error *error)
{
    VECTOR_FOR_EACH (flag, &builder->request->flags) {
        int result = 0;
        if (!strcmp(flag->name, "--policy"))
            result = reader_add_file(builder, flag->value, error);
        else if (!strcmp(flag->name, "--profile"))
            result = reader_add_profile(builder, flag->value, error);
        else if (!setting_of_flag(flag->name))
            result = error_set(error, EINVAL, "%s is not an option of a policy", flag->name);
        if (result)
            return result;
    }
    VECTOR_FOR_EACH (flag, &builder->request->flags) {
        const struct setting *setting = setting_of_flag(flag->name);
        int result = setting ? apply_flag(builder, setting, flag, error) : 0;
        if (result)
            return result;
    }
    return inspection_check_uses(builder, error);
}

/* All that is writable must be known before any symlink is trusted. */
static int add_writable_places(struct policy_builder *builder, struct error *error)
{
    const char *workspace = builder->policy.workspace;
    if (workspace) {
        builder_add_base(builder, FILE_READ | FILE_WRITE, workspace, NULL);
        writable_add(builder, workspace, NULL, false);
    }
    file_rules_find_writable(builder);
    if (workspace)
        git_add_grants(builder);
    return builder->request->host ? 0 : home_add_private(builder, error);
}

static int add_file_rules(struct policy_builder *builder, struct error *error)
{
    base_add_system(builder);
    if (!builder->request->host)
        base_add_search_path(builder);
    if (builder->policy.workspace)
        workspace_protect_top(builder);
    int result = file_rules_resolve(builder, error);
    if (result || (result = file_rules_add_log(builder, error)))
        return result;
    home_finish_links(builder);
    if (builder->policy.workspace) {
        repository_keep_top(builder);
        result = git_add_protections(builder, error);
    }
    /* A scope's tasks make kept homes themselves, when they run exec. */
    if (result || builder->request->host || (result = home_close_kept(builder, error)))
        return result;
    /* Last, since what carries over depends on what the task may read. */
    return carry_settings(builder, error);
}

static void protect_host_files(struct policy_builder *builder, const struct policy_host *host)
{
    VECTOR_FOR_EACH (input, &host->inputs) {
        bool is_done = false;
        VECTOR_FOR_EACH (source, &builder->policy.sources)
            is_done |= !strcmp(*source, *input);
        if (!is_done)
            builder_protect_own(builder, *input, NULL);
    }
    VECTOR_FOR_EACH (output, &host->outputs) {
        AUTO_FREE char *directory = path_parent(*output);
        AUTO_FREE char *siblings = xasprintf("%s.*", path_name(*output));
        builder_protect_own(builder, *output, NULL);
        builder->written.items[builder->written.count - 1].is_output = true;
        builder_protect_own(builder, directory, siblings);
    }
}

int policy_load(const struct policy_request *request, struct policy *out, struct error *error)
{
    AUTO(builder_free)
    struct policy_builder builder = {
        .request = request,
        .current_directory = request->host ? xstrdup(request->host->directory) : getcwd(NULL, 0),
        .policy.home_mode = request->host ? HOME_REAL : HOME_FRESH,
    };
    home_find_real(&builder);
    base_find_temp_directories(&builder);
    if (!request->host)
        base_add_environment(&builder);
    int result = workspace_choose(&builder, error);
    if (result || (result = read_flags(&builder, error)) ||
        (result = repository_check_nesting(&builder, error)))
        return result;
    if (request->host)
        protect_host_files(&builder, request->host);
    if ((result = add_writable_places(&builder, error)) ||
        (result = add_file_rules(&builder, error)))
        return result;
    net_denials_complete(&builder);
    rule_index_build(&builder.policy);
    warnings_add(&builder);
    builder.policy.unprotected = builder.unprotected;
    *out = builder.policy;
    builder.policy = (struct policy){0};
    return 0;
}
