#include "workspace/load.h"

#include "base/path.h"
#include "policy/read/home_paths.h"
#include "policy/read/net_denials.h"
#include "policy/read/profile.h"
#include "policy/read/reader.h"
#include "policy/rule_index.h"
#include "policy/warn/overlaps.h"
#include "policy/warn/wide_grants.h"
#include "workspace/base_rules.h"
#include "workspace/bind_mounts.h"
#include "workspace/file_rules.h"
#include "workspace/git/grants.h"
#include "workspace/git/protections.h"
#include "workspace/git/repository.h"
#include "workspace/home.h"
#include "workspace/home_links.h"
#include "workspace/protections.h"
#include "workspace/registries/rules.h"
#include "workspace/settings/carry.h"
#include "workspace/workspace.h"
#include "workspace/writable.h"

/* Every write grant must be known before any symlink is trusted. */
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
    if (builder->request->spawner)
        builder_add_base(builder, FILE_READ, builder->request->spawner, NULL);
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
    /* A host scope leaves the kept directories open, since its tasks need them to run exec. */
    if (result || builder->request->host || (result = home_close_kept(builder, error)))
        return result;
    bind_mounts_restrict(builder);
    /* Last, since what carries over depends on what the task may read. */
    return carry_settings(builder, error);
}

static void protect_host_files(struct policy_builder *builder, const struct policy_host *host)
{
    VECTOR_FOR_EACH (input, &host->inputs)
        if (!string_list_has(&builder->policy.sources, *input))
            builder_protect_own(builder, *input, NULL);
    VECTOR_FOR_EACH (output, &host->outputs) {
        AUTO_FREE char *directory = path_parent(*output);
        AUTO_FREE char *siblings = xasprintf("%s.*", path_name(*output));
        builder_protect_own(builder, *output, NULL);
        builder->written.items[builder->written.count - 1].is_output = true;
        builder_protect_own(builder, directory, siblings);
    }
}

/* The gateway follows the first two files, and Kubernetes reads why a program ended in the third.
 */
static void add_container_files(struct policy_builder *builder)
{
    builder_protect_own(builder, "/etc/hosts", NULL);
    builder_protect_own(builder, "/etc/resolv.conf", NULL);
    builder_add_base(builder, FILE_READ | FILE_WRITE, "/dev/termination-log", NULL);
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
    if (result || (result = reader_read_request(&builder, error)) ||
        (result = repository_check_nesting(&builder, error)))
        return result;
    if (request->is_for_containers)
        add_container_files(&builder);
    else if (request->host)
        protect_host_files(&builder, request->host);
    if ((result = add_writable_places(&builder, error)) ||
        (result = add_file_rules(&builder, error)))
        return result;
    if (builder.policy.allows_registries.text && (result = registries_allow(&builder, error)))
        return result;
    net_denials_complete(&builder);
    rule_index_build(&builder.policy);
    if (!request->skip_warnings) {
        warn_of_wide_grants(&builder);
        warn_of_overridden_grants(&builder);
    }
    *out = builder.policy;
    builder.policy = (struct policy){0};
    return 0;
}

const char *policy_profile_name(size_t number)
{
    return profile_name(number);
}
