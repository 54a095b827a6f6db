#include "workspace/workspace.h"

#include <string.h>

#include "base/path.h"
#include "policy/read/path_syntax.h"
#include "policy/read/protection.h"
#include "workspace/base_rules.h"
#include "workspace/git/repository.h"

static int choose_default(struct policy_builder *builder, struct error *error)
{
    const char *directory = builder->current_directory;
    if (!directory)
        return error_set(error, ENOENT, "the current directory is gone; name a workspace with -w");
    if (base_is_too_wide(builder, directory))
        return error_set(error, EINVAL,
                         "%s is too wide to become the writable workspace by default; change to a "
                         "project's directory, or name one with -w DIR",
                         directory);
    char *top = repository_find(builder, directory);
    builder->policy.workspace = top ? top : xstrdup(directory);
    return 0;
}

/* A repository may have been an earlier run's workspace, so a task may have made its symlinks. */
static int check_workspace_links(struct policy_builder *builder, const struct resolved *workspace,
                                 struct error *error)
{
    VECTOR_FOR_EACH (link, &workspace->links) {
        AUTO_FREE char *parent = path_parent(*link);
        AUTO_FREE char *top = repository_find(builder, parent);
        if (top && !path_covers(top, workspace->path))
            return error_set(
                error, EACCES,
                "the symlink %s leads out of its repository; if you mean it, write -w %s", *link,
                workspace->path);
    }
    return 0;
}

int workspace_choose(struct policy_builder *builder, struct error *error)
{
    const char *given = builder->request->workspace;
    if (!given)
        return builder->request->host ? 0 : choose_default(builder, error);
    AUTO_FREE char *path = NULL;
    int result = path_parse_literal(builder, builder->current_directory, given, &path, error);
    if (result)
        return result;
    AUTO_RESOLVED struct resolved workspace = resolver_follow(&builder->resolver, path);
    /* A failure here would keep every scope from loading, so host/guard.c checks a scope's. */
    if (builder->request->host) {
        builder->policy.workspace = TAKE_PTR(workspace.path);
        return 0;
    }
    if (!S_ISDIR(workspace.mode))
        return error_set(error, ENOTDIR, "the workspace %s %s; give -w a directory that exists",
                         given, workspace.mode ? "is not a directory" : "cannot be found");
    if ((result = check_workspace_links(builder, &workspace, error)))
        return result;
    builder->policy.workspace = TAKE_PTR(workspace.path);
    return 0;
}

bool workspace_lifts(uint32_t unprotected, const char *protection)
{
    for (unsigned i = 0; protection_names[i]; i++)
        if (!strcmp(protection, protection_names[i]))
            return protection_is_lifted(unprotected, i);
    return false;
}
