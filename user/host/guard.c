#include "host/guard.h"

#include <string.h>

#include "policy/copies.h"
#include "policy/pattern.h"
#include "policy/read/home_paths.h"
#include "policy/read/path_syntax.h"
#include "policy/rule_index.h"

enum {
    MAX_NETWORK_FILE_BYTES = 1 << 20
};

/* A protection only takes writing away, so none is needed once nothing is writable. */
static void make_read_only(struct policy *policy)
{
    size_t kept = 0;
    VECTOR_FOR_EACH (rule, &policy->files) {
        rule->effects &= ~(uint32_t)FILE_WRITE;
        if (rule->protection)
            file_rule_free(rule);
        else
            policy->files.items[kept++] = *rule;
    }
    policy->files.count = kept;
    rule_index_build(policy);
}

static void close_policy(struct policy *policy)
{
    struct policy closed = {.sources = policy->sources, .copies = policy->copies};
    policy->sources = (string_list){0};
    policy->copies = (file_copies){0};
    policy_free(policy);
    *policy = closed;
}

void host_scope_narrow(struct host_scope *scope, enum scope_state state, const char *cause)
{
    (state == SCOPE_READ_ONLY ? make_read_only : close_policy)(&scope->policy);
    scope->state = state;
    free(scope->fault);
    scope->fault = xstrdup(cause);
}

/* NULL if there is no such path; loading the policy then says why. */
static char *make_absolute(const struct policy_request *request, const char *text)
{
    AUTO(builder_free) struct policy_builder builder = {.request = request};
    home_find_real(&builder);
    char *path = NULL;
    struct error ignored;
    if (text)
        (void)path_parse_literal(&builder, request->host->directory, text, &path, &ignored);
    return path;
}

/* A symlink's owner proves nothing where the scope may write, since a task may run as root. */
static char *find_writable_link(const struct policy *policy, const struct resolved *workspace)
{
    VECTOR_FOR_EACH (link, &workspace->links)
        VECTOR_FOR_EACH (rule, &policy->files)
            if (rule->effects & FILE_WRITE && pattern_covers(&rule->pattern, *link))
                return xstrdup(*link);
    return NULL;
}

static void close_for_link(struct host_scope *scope, const char *link)
{
    AUTO_FREE char *cause =
        xasprintf("the way to its workspace has the symlink %s, which a task or "
                  "another user may have made; name the directory itself",
                  link);
    host_scope_narrow(scope, SCOPE_CLOSED, cause);
}

static void check_workspace(struct host_scope *scope, const char *path, bool may_be_missing)
{
    AUTO(resolver_free) struct resolver resolver = {0};
    AUTO_RESOLVED struct resolved workspace = resolver_follow(&resolver, path);
    AUTO_FREE char *link = find_writable_link(&scope->policy, &workspace);
    AUTO_FREE char *cause = xasprintf("its workspace %s %s", path,
                                      workspace.mode ? "is not a directory" : "cannot be found");
    if (link)
        close_for_link(scope, link);
    else if (strcmp(workspace.path, scope->policy.workspace) != 0)
        host_scope_narrow(scope, SCOPE_CLOSED, "its workspace was replaced while it was read");
    else if (!S_ISDIR(workspace.mode) && (workspace.mode || !may_be_missing))
        host_scope_narrow(scope, SCOPE_READ_ONLY, cause);
}

/* The daemon needs these for the container's gateway, and has no use for the other copies. */
static void copy_network_files(struct policy *policy)
{
    static const char *const paths[] = {"/etc/hosts", "/etc/resolv.conf"};
    file_copies_free(&policy->copies);
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        AUTO_BUFFER struct buffer bytes = {0};
        struct stat status;
        if (stat(paths[i], &status) == 0 && S_ISREG(status.st_mode) &&
            copies_read(NULL, paths[i], MAX_NETWORK_FILE_BYTES, &bytes) == 0)
            copies_add(&policy->copies, paths[i], &status, &bytes);
    }
}

static char *find_foreign_link(const struct host_policy_request *request, const char *workspace)
{
    if (!request->is_in_container)
        return host_find_foreign_link(request->trusted, workspace);
    /* In a user namespace, the image's files are not root's. */
    uid_list trusted = host_trusted_users("/");
    char *link = host_find_foreign_link(&trusted, workspace);
    free(trusted.items);
    return link;
}

int host_guard_load(const struct host_policy_request *request, struct host_scope *scope,
                    struct error *error)
{
    policy_free(&scope->policy);
    free(TAKE_PTR(scope->fault));
    scope->state = SCOPE_WHOLE;
    /* A container's workspace is not on this machine, and the policy file is not in a container. */
    bool sees_workspace = request->is_in_container == request->policy.is_for_containers;
    AUTO_FREE char *workspace =
        sees_workspace ? make_absolute(&request->policy, request->policy.workspace) : NULL;
    AUTO_FREE char *file =
        request->is_in_container ? NULL : make_absolute(&request->policy, request->file);
    int result = policy_load(&request->policy, &scope->policy, error);
    AUTO_FREE char *link = workspace ? find_foreign_link(request, workspace) : NULL;
    if (link)
        close_for_link(scope, link);
    else if (result && file && host_path_is_foreign(request->trusted, file))
        host_scope_narrow(scope, SCOPE_UNREADABLE, error->text);
    else if (result)
        return result;
    else if (workspace)
        check_workspace(scope, workspace, request->is_in_container);
    if (request->is_in_container)
        copy_network_files(&scope->policy);
    return 0;
}
