#include "host/guard.h"

#include <string.h>

#include "policy/pattern.h"
#include "policy/read/home_paths.h"
#include "policy/read/path_syntax.h"
#include "policy/rule_index.h"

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
    struct policy closed = {.sources = policy->sources};
    policy->sources = (string_list){0};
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

static void check_workspace(struct host_scope *scope, const char *path)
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
    else if (!S_ISDIR(workspace.mode))
        host_scope_narrow(scope, SCOPE_READ_ONLY, cause);
}

int host_guard_load(const struct host_policy_request *request, struct host_scope *scope,
                    struct error *error)
{
    policy_free(&scope->policy);
    free(TAKE_PTR(scope->fault));
    scope->state = SCOPE_WHOLE;
    AUTO_FREE char *workspace = make_absolute(&request->policy, request->policy.workspace);
    AUTO_FREE char *file = make_absolute(&request->policy, request->file);
    int result = policy_load(&request->policy, &scope->policy, error);
    AUTO_FREE char *link = workspace ? host_find_foreign_link(request->trusted, workspace) : NULL;
    if (link)
        close_for_link(scope, link);
    else if (result && file && host_path_is_foreign(request->trusted, file))
        host_scope_narrow(scope, SCOPE_UNREADABLE, error->text);
    else if (result)
        return result;
    else if (workspace)
        check_workspace(scope, workspace);
    return 0;
}
