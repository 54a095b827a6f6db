#include "workspace/git/protections.h"

#include <string.h>

#include "base/path.h"
#include "workspace/git/config_protections.h"
#include "workspace/protections.h"
#include "workspace/writable.h"

static void protect_gitdir(struct git_scan *scan, const char *gitdir, const char *worktree);
static void protect_worktree(struct git_scan *scan, const char *worktree);

/* Appends the settings that name a program. */
static void protect_config(struct git_scan *scan, const char *gitdir, const char *name,
                           git_settings *programs)
{
    AUTO_FREE char *path = path_join(gitdir, name);
    git_protect_config(scan, path, programs);
}

static bool has_file(struct git_scan *scan, const char *directory, const char *name)
{
    mode_t mode = resolver_mode_of(&scan->builder->resolver, directory, name);
    return mode && !S_ISDIR(mode);
}

static void protect_module(struct git_scan *scan, const char *gitdir)
{
    AUTO_FREE char *config = path_join(gitdir, "config");
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_scan_read_config(scan, config, &settings);
    const char *value = git_config_get(&settings, "core.worktree");
    AUTO_RESOLVED struct resolved worktree =
        resolver_follow_from(&scan->builder->resolver, gitdir, value ? value : ".");
    protect_gitdir(scan, gitdir, worktree.path);
    if (value && writable_find(scan->builder, worktree.path))
        protect_worktree(scan, worktree.path);
}

/* A submodule's name may hold slashes, so its git directory may lie some folders down. */
static void protect_modules(struct git_scan *scan, const char *folder, bool exists)
{
    workspace_protect_entries(scan->builder, PROTECT_GIT_MODULES, folder);
    if (!exists)
        return;
    AUTO(string_list_free) string_list names = git_scan_list(scan, folder, S_IFDIR);
    scan->depth++;
    VECTOR_FOR_EACH (name, &names) {
        if (scan->is_cut_short)
            break;
        AUTO_FREE char *path = path_join(folder, *name);
        /* An earlier task may have removed HEAD, but not the configuration. */
        if (has_file(scan, path, "config") || has_file(scan, path, "HEAD"))
            protect_module(scan, path);
        else
            protect_modules(scan, path, true);
    }
    scan->depth--;
}

/* A relative path in the shared configuration names a different program in each worktree. */
static void protect_linked_worktrees(struct git_scan *scan, const char *common,
                                     const git_settings *programs)
{
    struct policy_builder *builder = scan->builder;
    AUTO_RESOLVED struct resolved folder =
        resolver_follow_from(&builder->resolver, common, "worktrees");
    if (!S_ISDIR(folder.mode) || !writable_find(builder, folder.path))
        return;
    AUTO(string_list_free) string_list names = git_scan_list(scan, folder.path, S_IFDIR);
    VECTOR_FOR_EACH (name, &names) {
        if (!git_scan_may_visit(scan))
            return;
        AUTO_FREE char *gitdir = path_join(folder.path, *name);
        AUTO_RESOLVED struct resolved pointer =
            git_follow_pointer(&builder->resolver, gitdir, "gitdir", "");
        AUTO_FREE char *worktree = pointer.path ? path_parent(pointer.path) : xstrdup(gitdir);
        protect_gitdir(scan, gitdir, worktree);
        if (!S_ISREG(pointer.mode) || !writable_find(builder, worktree))
            continue;
        protect_worktree(scan, worktree);
        git_protect_programs(scan, programs, worktree);
    }
}

static void protect_gitdir(struct git_scan *scan, const char *gitdir, const char *worktree)
{
    struct policy_builder *builder = scan->builder;
    if (!git_scan_is_first(scan, "gitdir", gitdir))
        return;
    scan->depth++;
    workspace_protect(builder, PROTECT_GIT, FILE_FIXED, gitdir, ".");
    workspace_protect(builder, PROTECT_GIT, FILE_DENY_WRITE, gitdir, "commondir");
    AUTO_GIT_SETTINGS git_settings own_programs = {0};
    protect_config(scan, gitdir, "config.worktree", &own_programs);
    git_protect_programs(scan, &own_programs, worktree);
    AUTO_RESOLVED struct resolved modules =
        resolver_follow_from(&builder->resolver, gitdir, "modules");
    if (modules.links.count)
        workspace_protect(builder, PROTECT_GIT_MODULES, FILE_FIXED, gitdir, "modules");
    if (writable_find(builder, modules.path))
        protect_modules(scan, modules.path, S_ISDIR(modules.mode));

    AUTO_RESOLVED struct resolved common = {0};
    if (has_file(scan, gitdir, "commondir"))
        common = git_follow_pointer(&builder->resolver, gitdir, "commondir", "");
    if (common.path && strcmp(common.path, gitdir) != 0) {
        workspace_protect(builder, PROTECT_GIT, FILE_DENY_WRITE, gitdir, "gitdir");
        protect_gitdir(scan, common.path, worktree);
    } else {
        AUTO_FREE char *hooks = path_join(gitdir, "hooks");
        git_protect_hooks(scan, hooks);
        AUTO_GIT_SETTINGS git_settings programs = {0};
        protect_config(scan, gitdir, "config", &programs);
        git_protect_programs(scan, &programs, worktree);
        /* A git outside renames this onto the configuration. */
        workspace_protect(builder, PROTECT_GIT_CONFIG, FILE_DENY_WRITE, gitdir, "config.lock");
        protect_linked_worktrees(scan, gitdir, &programs);
    }
    scan->depth--;
}

/* Submodules that are not checked out count too, since git enters any repository there. */
static void protect_listed_submodules(struct git_scan *scan, const char *worktree)
{
    AUTO_FREE char *list = path_join(worktree, ".gitmodules");
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_scan_read_config(scan, list, &settings);
    VECTOR_FOR_EACH (setting, &settings) {
        if (strcmp(setting->key, "submodule.path") != 0 || !git_scan_may_visit(scan))
            continue;
        AUTO_RESOLVED struct resolved module =
            resolver_follow_from(&scan->builder->resolver, worktree, setting->value);
        const char *below = path_below(worktree, module.path);
        if (!below || !*below || !S_ISDIR(module.mode))
            continue;
        if (resolver_mode_of(&scan->builder->resolver, module.path, ".git"))
            protect_worktree(scan, module.path);
        else
            workspace_protect(scan->builder, PROTECT_GIT_MODULES, FILE_DENY_WRITE, module.path,
                              ".git");
    }
}

static void protect_worktree(struct git_scan *scan, const char *worktree)
{
    struct policy_builder *builder = scan->builder;
    AUTO_RESOLVED struct resolved git = resolver_follow_from(&builder->resolver, worktree, ".git");
    if ((!git.mode && !git.links.count) || !git_scan_is_first(scan, "worktree", worktree))
        return;
    scan->depth++;
    /* Were .git/HEAD broken, git would take a top with a HEAD for a bare repository. */
    workspace_protect(builder, PROTECT_GIT_HEAD, FILE_DENY_WRITE, worktree, "HEAD");
    string_list_add(&builder->policy.git_worktrees, worktree);
    git_protect_programs(scan, &scan->user_programs, worktree);
    if (S_ISDIR(git.mode)) {
        if (git.links.count)
            workspace_protect(builder, PROTECT_GIT, FILE_FIXED, worktree, ".git");
        protect_gitdir(scan, git.path, worktree);
    } else {
        workspace_protect(builder, PROTECT_GIT, FILE_DENY_WRITE, worktree, ".git");
        AUTO_RESOLVED struct resolved gitdir =
            git_follow_pointer(&builder->resolver, worktree, ".git", "gitdir: ");
        VECTOR_FOR_EACH (link, &gitdir.links)
            workspace_protect(builder, PROTECT_GIT, FILE_FIXED, "/", *link);
        if (gitdir.path)
            protect_gitdir(scan, gitdir.path, worktree);
    }
    protect_listed_submodules(scan, worktree);
    scan->depth--;
}

int git_add_protections(struct policy_builder *builder, struct error *error)
{
    if (!protection_holds(builder, PROTECT_GIT))
        return 0;
    AUTO(git_scan_free)
    struct git_scan scan = {.builder = builder, .first_work = builder->resolver.work};
    size_t before = builder->policy.files.count;
    git_protect_user_config(&scan);
    protect_worktree(&scan, builder->policy.workspace);
    bool is_too_many = scan.is_cut_short || builder->policy.files.count - before > POLICY_MAX_RULES;
    /* One task's files must not keep every host scope from loading, so only its own is narrowed. */
    if (is_too_many && builder->request->host) {
        while (builder->policy.files.count > before)
            file_rule_free(&builder->policy.files.items[--builder->policy.files.count]);
        string_list_free(&builder->policy.git_worktrees);
        workspace_protect(builder, PROTECT_GIT, FILE_DENY_WRITE, "/", builder->policy.workspace);
        builder_warn(builder, WARN_CHECK, "%s is read-only: its repository has too much to protect",
                     builder->policy.workspace);
        return 0;
    }
    if (is_too_many)
        return error_set(error, E2BIG,
                         "the repository in %s has too many submodules, worktrees or includes to "
                         "protect; look into it, or run with --unprotect .git",
                         builder->policy.workspace);
    return 0;
}
