#include "workspace/workspace.h"

#include <string.h>

#include "base/path.h"
#include "base/suggest.h"
#include "base/text.h"
#include "policy/builder.h"

static const char *const protections[] = {
    [PROTECT_GIT] = ".git",
    [PROTECT_GIT_HOOKS] = ".git/hooks",
    [PROTECT_GIT_CONFIG] = ".git/config",
    [PROTECT_GIT_MODULES] = ".git/modules",
    [PROTECT_GIT_HEAD] = "HEAD",
    [PROTECT_HARD_LINKS] = PROTECTION_HARD_LINKS,
    [PROTECT_FIRST_TOP_NAME] = ".mcp.json",
    ".claude",
    ".codex",
    ".cursor",
    ".vscode",
    ".idea",
    ".envrc",
    NULL,
};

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

/* A repository was likely some earlier run's workspace, so its symlinks prove nothing. */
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
    /* A failure here would keep every scope from loading, so host_guard.c checks a scope's. */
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

int workspace_unprotect(struct policy_builder *builder, const struct source *source,
                        const char *text, struct error *error)
{
    const char *workspace = builder->policy.workspace;
    const char *below = text[0] == '/' && workspace ? path_below(workspace, text) : NULL;
    text = below ? below : text + (text_starts_with(text, "./") ? 2 : 0);
    AUTO_FREE char *name = xstrndup(text, strlen(text) - text_ends_with(text, "/"));
    for (unsigned protection = 0; protections[protection]; protection++) {
        if (strcmp(name, protections[protection]) != 0)
            continue;
        if (workspace_protects(builder, protection))
            builder_warn(builder, "%s: unprotecting %s lets the task change %s", source->origin,
                         name,
                         protection == PROTECT_HARD_LINKS ? "files that other projects share"
                                                          : "what later runs outside the sandbox");
        builder->unprotected |= 1U << protection;
        builder->policy.allow_linked_writes |= protection == PROTECT_HARD_LINKS;
        return 0;
    }
    AUTO_FREE char *all = suggest_choice("", protections);
    return error_set(error, EINVAL, "there is no protection \"%.200s\"; %s", name, all);
}

static bool is_lifted(uint32_t unprotected, unsigned protection)
{
    uint32_t lifted_by = 1U << protection;
    if (protection <= PROTECT_GIT_HEAD)
        lifted_by |= 1U << PROTECT_GIT;
    return unprotected & lifted_by;
}

bool workspace_protects(const struct policy_builder *builder, unsigned protection)
{
    return !is_lifted(builder->unprotected, protection);
}

bool workspace_lifts(uint32_t unprotected, const char *protection)
{
    for (unsigned i = 0; protections[i]; i++)
        if (!strcmp(protection, protections[i]))
            return is_lifted(unprotected, i);
    return false;
}

void workspace_protect(struct policy_builder *builder, unsigned protection, uint32_t effects,
                       const char *directory, const char *path)
{
    if (!workspace_protects(builder, protection))
        return;
    AUTO_RESOLVED struct resolved target =
        resolver_follow_from(&builder->resolver, directory, path);
    AUTO(file_rule_free)
    struct file_rule model = {.origin = origin_of_base(), .protection = protections[protection]};
    builder_fix_links(builder, &target, &model);
    if (writable_find(builder, target.path))
        builder_add_base(builder, effects, target.path, NULL)->protection = model.protection;
}

void workspace_protect_entries(struct policy_builder *builder, unsigned protection,
                               const char *directory)
{
    if (workspace_protects(builder, protection) && writable_find(builder, directory))
        builder_add_base(builder, FILE_FIXED, directory, "*")->protection = protections[protection];
}

void workspace_protect_top(struct policy_builder *builder)
{
    size_t before = builder->policy.files.count;
    for (unsigned protection = PROTECT_FIRST_TOP_NAME; protections[protection]; protection++) {
        workspace_protect(builder, protection, FILE_DENY_WRITE, builder->policy.workspace,
                          protections[protection]);
        workspace_protect_links(builder, protection, protections[protection]);
    }
    if (builder->policy.files.count == before)
        writable_anchor(builder, builder->policy.workspace);
}
