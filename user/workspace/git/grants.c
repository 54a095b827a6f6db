#include "workspace/git/grants.h"

#include <string.h>

#include "base/path.h"
#include "policy/read/protection.h"
#include "workspace/base_rules.h"
#include "workspace/git/files.h"
#include "workspace/writable.h"

/* What worktrees share and everyday commands write. */
static const char *const shared_names[] = {
    "objects", "refs", "logs", "reftable", "rr-cache", "lfs", "packed-refs*", "shallow*", "gc.*",
};

static bool is_users_gitdir(struct policy_builder *builder, const struct resolved *gitdir)
{
    return S_ISDIR(gitdir->mode) && gitdir->owner == builder->request->user->uid &&
           !base_is_too_wide(builder, gitdir->path) &&
           S_ISREG(resolver_mode_of(&builder->resolver, gitdir->path, "HEAD"));
}

static bool is_repository(struct policy_builder *builder, const struct resolved *gitdir)
{
    return is_users_gitdir(builder, gitdir) &&
           resolver_mode_of(&builder->resolver, gitdir->path, "objects") &&
           resolver_mode_of(&builder->resolver, gitdir->path, "config");
}

static void grant_write(struct policy_builder *builder, const char *directory, const char *name)
{
    bool is_pattern = strchr(name, '*') != NULL;
    if (!is_pattern && *name && S_ISLNK(resolver_mode_of(&builder->resolver, directory, name)))
        return;
    AUTO_FREE char *path = path_join(directory, is_pattern ? "" : name);
    builder_add_base(builder, FILE_READ | FILE_WRITE, path, is_pattern ? name : NULL);
    writable_add(builder, path, is_pattern ? name : NULL, false);
}

static void grant_common(struct policy_builder *builder, const char *common)
{
    if (!protection_holds(builder, PROTECT_GIT)) {
        grant_write(builder, common, "");
        return;
    }
    builder_add_base(builder, FILE_READ, common, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(shared_names); i++)
        grant_write(builder, common, shared_names[i]);
    /* Expiring the main worktree's reflog locks its HEAD, and leaves it as it is. */
    grant_write(builder, common, "HEAD.lock");
    /* Repacking rewrites info/refs, through a temporary file beside it. */
    AUTO_FREE char *info = path_join(common, "info");
    if (S_ISDIR(resolver_mode_of(&builder->resolver, common, "info")))
        grant_write(builder, info, "refs*");
    /* The protections deny these again, so that `unprotect` works here as in the main worktree. */
    grant_write(builder, common, "hooks");
    grant_write(builder, common, "config");
    grant_write(builder, common, "config.lock");
}

static bool grant_worktree(struct policy_builder *builder, const struct resolved *gitdir)
{
    struct resolver *resolver = &builder->resolver;
    AUTO_RESOLVED struct resolved common =
        git_follow_pointer(resolver, gitdir->path, "commondir", "");
    if (!common.path || !is_repository(builder, &common) ||
        !git_is_linked_worktree(resolver, builder->policy.workspace, gitdir->path, common.path))
        return false;
    grant_write(builder, gitdir->path, "");
    grant_common(builder, common.path);
    return true;
}

static bool grant_submodule(struct policy_builder *builder, const struct resolved *gitdir)
{
    AUTO_RESOLVED struct resolved back = git_configured_worktree(&builder->resolver, gitdir->path);
    if (!back.path || !is_repository(builder, gitdir) ||
        strcmp(back.path, builder->policy.workspace) != 0 || !writable_trusts_links(builder, &back))
        return false;
    grant_write(builder, gitdir->path, "");
    return true;
}

void git_add_grants(struct policy_builder *builder)
{
    const char *workspace = builder->policy.workspace;
    if (!S_ISREG(resolver_mode_of(&builder->resolver, workspace, ".git")))
        return;
    AUTO_RESOLVED struct resolved gitdir =
        git_follow_pointer(&builder->resolver, workspace, ".git", "gitdir: ");
    /* A git directory that a task can write needs no grant, and its pointers cannot be trusted. */
    if (!gitdir.path || writable_find(builder, gitdir.path))
        return;
    if (!is_users_gitdir(builder, &gitdir) ||
        !(grant_worktree(builder, &gitdir) || grant_submodule(builder, &gitdir)))
        builder_warn(builder, WARN_CHECK,
                     "%s/.git points to %s, which is not yours or does not point back, so it stays "
                     "closed; if it is right, add --write for it",
                     workspace, gitdir.path);
}
