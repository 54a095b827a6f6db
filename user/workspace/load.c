#include "workspace/load.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/reader.h"
#include "policy/rule_index.h"

/* The flag as it could be pasted, but for a variable's value, which may be a secret. */
static char *describe_flag(const struct policy_flag *flag)
{
    bool is_env = !strcmp(flag->name, "--env");
    AUTO_FREE char *value = xstrndup(flag->value, strcspn(flag->value, is_env ? "=" : ""));
    return text_of_flag(flag->name, value);
}

static int apply_flag(struct draft *draft, const struct setting *setting,
                      const struct policy_flag *flag, struct error *error)
{
    AUTO_FREE char *origin = describe_flag(flag);
    struct source source = {origin, origin, draft->current_directory, false};
    int result = setting_apply(draft, setting, &source, flag->value, error);
    return result ? error_set(error, -result, "%.300s: %s", origin, error->text) : 0;
}

/* Flags come after every file and profile, so that they win wherever they stand. */
static int read_flags(struct draft *draft, struct error *error)
{
    VECTOR_FOR_EACH (flag, &draft->request->flags) {
        int result = 0;
        if (!strcmp(flag->name, "--policy"))
            result = reader_add_file(draft, flag->value, error);
        else if (!strcmp(flag->name, "--profile"))
            result = reader_add_profile(draft, flag->value, error);
        else if (!setting_of_flag(flag->name))
            result = error_set(error, EINVAL, "%s is not an option of a policy", flag->name);
        if (result)
            return result;
    }
    VECTOR_FOR_EACH (flag, &draft->request->flags) {
        const struct setting *setting = setting_of_flag(flag->name);
        int result = setting ? apply_flag(draft, setting, flag, error) : 0;
        if (result)
            return result;
    }
    return inspection_check_uses(draft, error);
}

/* All that is writable must be known before any symlink is trusted. */
static int add_writable_places(struct draft *draft, struct error *error)
{
    const char *workspace = draft->policy.workspace;
    if (workspace) {
        draft_add_base(draft, FILE_READ | FILE_WRITE, workspace, NULL);
        writable_add(draft, workspace, NULL, false);
    }
    file_rules_find_writable(draft);
    if (workspace)
        git_add_grants(draft);
    return draft->request->host ? 0 : home_add_private(draft, error);
}

static int add_file_rules(struct draft *draft, struct error *error)
{
    base_add_system(draft);
    if (!draft->request->host)
        base_add_search_path(draft);
    if (draft->policy.workspace)
        workspace_protect_top(draft);
    int result = file_rules_resolve(draft, error);
    if (result || (result = file_rules_add_log(draft, error)))
        return result;
    home_finish_links(draft);
    if (draft->policy.workspace) {
        repository_keep_top(draft);
        result = git_add_protections(draft, error);
    }
    /* A scope's tasks make kept homes themselves, when they run exec. */
    if (result || draft->request->host || (result = home_close_kept(draft, error)))
        return result;
    /* Last, since what carries over depends on what the task may read. */
    return carry_settings(draft, error);
}

static void protect_host_files(struct draft *draft, const struct policy_host *host)
{
    VECTOR_FOR_EACH (input, &host->inputs) {
        bool is_done = false;
        VECTOR_FOR_EACH (source, &draft->policy.sources)
            is_done |= !strcmp(*source, *input);
        if (!is_done)
            draft_protect_own(draft, *input, NULL);
    }
    VECTOR_FOR_EACH (output, &host->outputs) {
        AUTO_FREE char *directory = path_parent(*output);
        AUTO_FREE char *siblings = xasprintf("%s.*", path_name(*output));
        draft_protect_own(draft, *output, NULL);
        draft->written.items[draft->written.count - 1].is_output = true;
        draft_protect_own(draft, directory, siblings);
    }
}

int policy_load(const struct policy_request *request, struct policy *out, struct error *error)
{
    AUTO(draft_free)
    struct draft draft = {
        .request = request,
        .current_directory = request->host ? xstrdup(request->host->directory) : getcwd(NULL, 0),
        .policy.home_mode = request->host ? HOME_REAL : HOME_FRESH,
    };
    home_find_real(&draft);
    base_find_temp_directories(&draft);
    if (!request->host)
        base_add_environment(&draft);
    int result = workspace_choose(&draft, error);
    if (result || (result = read_flags(&draft, error)) ||
        (result = repository_check_nesting(&draft, error)))
        return result;
    if (request->host)
        protect_host_files(&draft, request->host);
    if ((result = add_writable_places(&draft, error)) || (result = add_file_rules(&draft, error)))
        return result;
    net_denials_complete(&draft);
    rule_index_build(&draft.policy);
    warnings_add(&draft);
    draft.policy.unprotected = draft.unprotected;
    *out = draft.policy;
    draft.policy = (struct policy){0};
    return 0;
}
