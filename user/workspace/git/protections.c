#include "workspace/git/protections.h"

#include <string.h>

#include "base/path.h"
#include "workspace/git/config_protections.h"
#include "workspace/protections.h"
#include "workspace/writable.h"

static void protect_gitdir(struct survey *survey, const char *gitdir, const char *worktree);
static void protect_worktree(struct survey *survey, const char *worktree);

/* Appends the settings that name a program. */
static void protect_config(struct survey *survey, const char *gitdir, const char *name,
                           git_settings *programs)
{
    AUTO_FREE char *path = path_join(gitdir, name);
    git_protect_config(survey, path, programs);
}

static bool has_file(struct survey *survey, const char *directory, const char *name)
{
    mode_t mode = resolver_mode_of(&survey->builder->resolver, directory, name);
    return mode && !S_ISDIR(mode);
}

static void protect_module(struct survey *survey, const char *gitdir)
{
    AUTO_FREE char *config = path_join(gitdir, "config");
    AUTO_GIT_SETTINGS git_settings settings = {0};
    survey_read_config(survey, config, &settings);
    const char *value = git_config_get(&settings, "core.worktree");
    AUTO_RESOLVED struct resolved worktree =
        resolver_follow_from(&survey->builder->resolver, gitdir, value ? value : ".");
    protect_gitdir(survey, gitdir, worktree.path);
    if (value && writable_find(survey->builder, worktree.path))
        protect_worktree(survey, worktree.path);
}

/* A submodule's name may hold slashes, so its git directory may lie some folders down. */
static void protect_modules(struct survey *survey, const char *folder, bool exists)
{
    workspace_protect_entries(survey->builder, PROTECT_GIT_MODULES, folder);
    if (!exists)
        return;
    AUTO(string_list_free) string_list names = survey_list(survey, folder, S_IFDIR);
    survey->depth++;
    VECTOR_FOR_EACH (name, &names) {
        if (survey->is_cut_short)
            break;
        AUTO_FREE char *path = path_join(folder, *name);
        /* An earlier task may have removed HEAD, but not the configuration. */
        if (has_file(survey, path, "config") || has_file(survey, path, "HEAD"))
            protect_module(survey, path);
        else
            protect_modules(survey, path, true);
    }
    survey->depth--;
}

/* A relative path in the shared configuration starts at each of them. */
static void protect_linked_worktrees(struct survey *survey, const char *common,
                                     const git_settings *programs)
{
    struct policy_builder *builder = survey->builder;
    AUTO_RESOLVED struct resolved folder =
        resolver_follow_from(&builder->resolver, common, "worktrees");
    if (!S_ISDIR(folder.mode) || !writable_find(builder, folder.path))
        return;
    AUTO(string_list_free) string_list names = survey_list(survey, folder.path, S_IFDIR);
    VECTOR_FOR_EACH (name, &names) {
        if (!survey_may_visit(survey))
            return;
        AUTO_FREE char *gitdir = path_join(folder.path, *name);
        AUTO_RESOLVED struct resolved pointer =
            git_follow_pointer(&builder->resolver, gitdir, "gitdir", "");
        AUTO_FREE char *worktree = pointer.path ? path_parent(pointer.path) : xstrdup(gitdir);
        protect_gitdir(survey, gitdir, worktree);
        if (!S_ISREG(pointer.mode) || !writable_find(builder, worktree))
            continue;
        protect_worktree(survey, worktree);
        git_protect_programs(survey, programs, worktree);
    }
}

static void protect_gitdir(struct survey *survey, const char *gitdir, const char *worktree)
{
    struct policy_builder *builder = survey->builder;
    if (!survey_is_first(survey, "gitdir", gitdir))
        return;
    survey->depth++;
    workspace_protect(builder, PROTECT_GIT, FILE_FIXED, gitdir, ".");
    workspace_protect(builder, PROTECT_GIT, FILE_DENY_WRITE, gitdir, "commondir");
    AUTO_GIT_SETTINGS git_settings own_programs = {0};
    protect_config(survey, gitdir, "config.worktree", &own_programs);
    git_protect_programs(survey, &own_programs, worktree);
    AUTO_RESOLVED struct resolved modules =
        resolver_follow_from(&builder->resolver, gitdir, "modules");
    if (modules.links.count)
        workspace_protect(builder, PROTECT_GIT_MODULES, FILE_FIXED, gitdir, "modules");
    if (writable_find(builder, modules.path))
        protect_modules(survey, modules.path, S_ISDIR(modules.mode));

    AUTO_RESOLVED struct resolved common = {0};
    if (has_file(survey, gitdir, "commondir"))
        common = git_follow_pointer(&builder->resolver, gitdir, "commondir", "");
    if (common.path && strcmp(common.path, gitdir) != 0) {
        workspace_protect(builder, PROTECT_GIT, FILE_DENY_WRITE, gitdir, "gitdir");
        protect_gitdir(survey, common.path, worktree);
    } else {
        AUTO_FREE char *hooks = path_join(gitdir, "hooks");
        git_protect_hooks(survey, hooks);
        AUTO_GIT_SETTINGS git_settings programs = {0};
        protect_config(survey, gitdir, "config", &programs);
        git_protect_programs(survey, &programs, worktree);
        /* A git outside renames this onto the configuration. */
        workspace_protect(builder, PROTECT_GIT_CONFIG, FILE_DENY_WRITE, gitdir, "config.lock");
        protect_linked_worktrees(survey, gitdir, &programs);
    }
    survey->depth--;
}

/* Also those not checked out yet: git enters whatever repository it finds at such a path. */
static void protect_listed_submodules(struct survey *survey, const char *worktree)
{
    AUTO_FREE char *list = path_join(worktree, ".gitmodules");
    AUTO_GIT_SETTINGS git_settings settings = {0};
    survey_read_config(survey, list, &settings);
    VECTOR_FOR_EACH (setting, &settings) {
        if (strcmp(setting->key, "submodule.path") != 0 || !survey_may_visit(survey))
            continue;
        AUTO_RESOLVED struct resolved module =
            resolver_follow_from(&survey->builder->resolver, worktree, setting->value);
        const char *below = path_below(worktree, module.path);
        if (!below || !*below || !S_ISDIR(module.mode))
            continue;
        if (resolver_mode_of(&survey->builder->resolver, module.path, ".git"))
            protect_worktree(survey, module.path);
        else
            workspace_protect(survey->builder, PROTECT_GIT_MODULES, FILE_DENY_WRITE, module.path,
                              ".git");
    }
}

static void protect_worktree(struct survey *survey, const char *worktree)
{
    struct policy_builder *builder = survey->builder;
    AUTO_RESOLVED struct resolved git = resolver_follow_from(&builder->resolver, worktree, ".git");
    if ((!git.mode && !git.links.count) || !survey_is_first(survey, "worktree", worktree))
        return;
    survey->depth++;
    /* Were .git/HEAD broken, git would take a top with a HEAD for a bare repository. */
    workspace_protect(builder, PROTECT_GIT_HEAD, FILE_DENY_WRITE, worktree, "HEAD");
    string_list_add(&builder->policy.git_worktrees, worktree);
    git_protect_programs(survey, &survey->user_programs, worktree);
    if (S_ISDIR(git.mode)) {
        if (git.links.count)
            workspace_protect(builder, PROTECT_GIT, FILE_FIXED, worktree, ".git");
        protect_gitdir(survey, git.path, worktree);
    } else {
        workspace_protect(builder, PROTECT_GIT, FILE_DENY_WRITE, worktree, ".git");
        AUTO_RESOLVED struct resolved gitdir =
            git_follow_pointer(&builder->resolver, worktree, ".git", "gitdir: ");
        VECTOR_FOR_EACH (link, &gitdir.links)
            workspace_protect(builder, PROTECT_GIT, FILE_FIXED, "/", *link);
        if (gitdir.path)
            protect_gitdir(survey, gitdir.path, worktree);
    }
    protect_listed_submodules(survey, worktree);
    survey->depth--;
}

int git_add_protections(struct policy_builder *builder, struct error *error)
{
    if (!protection_holds(builder, PROTECT_GIT))
        return 0;
    AUTO(survey_free)
    struct survey survey = {.builder = builder, .first_work = builder->resolver.work};
    size_t before = builder->policy.files.count;
    git_protect_user_config(&survey);
    protect_worktree(&survey, builder->policy.workspace);
    bool is_too_many =
        survey.is_cut_short || builder->policy.files.count - before > POLICY_MAX_RULES;
    /* What one task made must close its own scope, and not keep every scope from loading. */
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
