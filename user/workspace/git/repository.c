#include "workspace/git/repository.h"

#include <string.h>

#include "base/path.h"
#include "workspace/base_rules.h"
#include "workspace/git/files.h"
#include "workspace/protections.h"

static bool is_top(struct resolver *resolver, const char *directory)
{
    if (!resolver_mode_of(resolver, directory, ".git"))
        return false;
    AUTO_RESOLVED struct resolved gitdir = git_find_gitdir(resolver, directory);
    /* A task can remove HEAD, so the protected config and commondir also mark a repository. */
    return gitdir.path && (resolver_mode_of(resolver, gitdir.path, "HEAD") ||
                           resolver_mode_of(resolver, gitdir.path, "config") ||
                           resolver_mode_of(resolver, gitdir.path, "commondir"));
}

static bool is_users(struct policy_builder *builder, const char *directory)
{
    AUTO_RESOLVED struct resolved top = resolver_follow(&builder->resolver, directory);
    AUTO_RESOLVED struct resolved git = resolver_follow_from(&builder->resolver, directory, ".git");
    uid_t user = builder->request->user->uid;
    return top.owner == user && git.owner == user;
}

static char *find_top(struct policy_builder *builder, const char *start, bool passes_foreign)
{
    AUTO_FREE char *directory = xstrdup(start);
    while (!base_is_too_wide(builder, directory)) {
        if (is_top(&builder->resolver, directory)) {
            if (is_users(builder, directory))
                return TAKE_PTR(directory);
            if (!passes_foreign)
                return NULL;
        }
        char *parent = path_parent(directory);
        free(directory);
        directory = parent;
    }
    return NULL;
}

char *repository_find(struct policy_builder *builder, const char *start)
{
    return find_top(builder, start, false);
}

/* Whether top is a submodule or a linked worktree of the outer repository. */
static bool belongs_to(struct resolver *resolver, const char *top, const char *outer)
{
    AUTO_RESOLVED struct resolved own = git_find_gitdir(resolver, top);
    AUTO_RESOLVED struct resolved other = git_find_gitdir(resolver, outer);
    if (!own.path || !other.path)
        return false;
    AUTO_FREE char *modules = path_join(other.path, "modules");
    AUTO_RESOLVED struct resolved back = git_configured_worktree(resolver, own.path);
    AUTO_RESOLVED struct resolved common =
        git_follow_pointer(resolver, other.path, "commondir", "");
    return (path_covers(modules, own.path) && back.path && !strcmp(back.path, top)) ||
           git_is_linked_worktree(resolver, top, own.path, common.path ? common.path : other.path);
}

int repository_check_nesting(struct policy_builder *builder, struct error *error)
{
    const char *workspace = builder->policy.workspace;
    if (!builder->relative_restriction || builder->request->workspace || !workspace)
        return 0;
    AUTO_FREE char *parent = path_parent(workspace);
    AUTO_FREE char *outer = find_top(builder, parent, true);
    if (!outer || belongs_to(&builder->resolver, workspace, outer))
        return 0;
    return error_set(error, EINVAL,
                     "%s: this path starts at the workspace, but %s is in a repository inside "
                     "another, where an earlier run may have made it; write -w %s or -w %s",
                     builder->relative_restriction, workspace, outer, workspace);
}

void repository_keep_top(struct policy_builder *builder)
{
    const char *workspace = builder->policy.workspace;
    if (builder->request->host || !builder->current_directory ||
        !path_covers(workspace, builder->current_directory))
        return;
    AUTO_FREE char *directory = xstrdup(builder->current_directory);
    while (strcmp(directory, workspace) != 0) {
        workspace_protect(builder, PROTECT_GIT, FILE_FIXED, directory, ".git");
        char *parent = path_parent(directory);
        free(directory);
        directory = parent;
    }
}
