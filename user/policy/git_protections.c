/* Closes what git would later run, or be steered by, outside the sandbox. */
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/git_user.h"

enum {
    MAX_NESTING = 32,
    MAX_VISITS = 20000, /* of files and directories, whatever the workspace holds */
};

struct survey {
    struct draft *draft;
    string_list seen; /* git directories and worktrees */
    size_t depth;
    size_t visits;
    bool is_cut_short;
};

static void protect_gitdir(struct survey *survey, const char *gitdir, const char *worktree);
static void protect_worktree(struct survey *survey, const char *worktree);

static bool may_visit(struct survey *survey)
{
    survey->is_cut_short |= ++survey->visits > MAX_VISITS || survey->depth > MAX_NESTING;
    return !survey->is_cut_short;
}

/* The names of a directory's entries of one type. */
static string_list list_entries(struct survey *survey, const char *directory, mode_t type)
{
    string_list names = {0};
    AUTO_CLOSEDIR DIR *stream = opendir(directory);
    for (const struct dirent *entry; stream && (entry = readdir(stream));) {
        const char *name = entry->d_name;
        mode_t found = entry->d_type == DT_UNKNOWN
                           ? resolver_mode_of(&survey->draft->resolver, directory, name) & S_IFMT
                           : (mode_t)DTTOIF(entry->d_type);
        if (found == type && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && may_visit(survey))
            string_list_add(&names, name);
    }
    return names;
}

static void protect_hooks(struct survey *survey, const char *directory, const char *path)
{
    struct draft *draft = survey->draft;
    AUTO_RESOLVED struct resolved hooks = resolver_follow_from(&draft->resolver, directory, path);
    if (path_covers(hooks.path, draft->policy.workspace)) {
        draft_warn(draft,
                   "git looks for hooks in %s, which stays writable; move them to a "
                   "directory of their own",
                   hooks.path);
        return;
    }
    workspace_protect(draft, PROTECT_GIT_HOOKS, FILE_DENY_WRITE, directory, path);
    /* Husky's hooks only call the scripts one level up. */
    if (text_ends_with(hooks.path, "/.husky/_"))
        workspace_protect(draft, PROTECT_GIT_HOOKS, FILE_DENY_WRITE, hooks.path, "..");
    if (!S_ISDIR(hooks.mode))
        return;
    AUTO(string_list_free) string_list links = list_entries(survey, hooks.path, S_IFLNK);
    VECTOR_FOR_EACH (link, &links)
        workspace_protect(draft, PROTECT_GIT_HOOKS, FILE_DENY_WRITE, hooks.path, *link);
}

static void protect_hooks_path(struct survey *survey, const char *value, const char *worktree)
{
    AUTO_FREE char *path = git_config_path(value, worktree, survey->draft->policy.real_home);
    if (path)
        protect_hooks(survey, worktree, path);
}

/* The value is a boolean, or a shell command in which any path may be the script. */
static void protect_monitor(struct survey *survey, const char *value, const char *worktree)
{
    struct draft *draft = survey->draft;
    AUTO_FREE char *words = xstrdup(value);
    for (char *rest = words; rest && may_visit(survey);) {
        const char *word = strsep(&rest, " \t'\"");
        AUTO_FREE char *path =
            strchr(word, '/') ? git_config_path(word, worktree, draft->policy.real_home) : NULL;
        if (!path)
            continue;
        AUTO_RESOLVED struct resolved script = resolver_follow(&draft->resolver, path);
        if (!script.mode || S_ISREG(script.mode))
            workspace_protect(draft, PROTECT_GIT_HOOKS, FILE_DENY_WRITE, worktree, path);
    }
}

static void protect_config(struct survey *survey, const char *directory, const char *name,
                           const char *worktree)
{
    struct draft *draft = survey->draft;
    AUTO_FREE char *path = git_config_path(name, directory, draft->policy.real_home);
    if (!path || !may_visit(survey))
        return;
    workspace_protect(draft, PROTECT_GIT_CONFIG, FILE_DENY_WRITE, directory, path);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_config_read(path, &settings);
    survey->depth++;
    VECTOR_FOR_EACH (setting, &settings) {
        if (git_setting_is_include(setting))
            protect_config(survey, parent, setting->value, worktree);
        else if (!strcmp(setting->key, "core.hookspath") && may_visit(survey))
            protect_hooks_path(survey, setting->value, worktree);
        else if (!strcmp(setting->key, "core.fsmonitor"))
            protect_monitor(survey, setting->value, worktree);
    }
    survey->depth--;
}

static bool has_file(struct survey *survey, const char *directory, const char *name)
{
    mode_t mode = resolver_mode_of(&survey->draft->resolver, directory, name);
    return mode && !S_ISDIR(mode);
}

static void protect_module(struct survey *survey, const char *gitdir)
{
    AUTO_FREE char *config = path_join(gitdir, "config");
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_config_read(config, &settings);
    const char *value = git_config_get(&settings, "core.worktree");
    AUTO_RESOLVED struct resolved worktree =
        resolver_follow_from(&survey->draft->resolver, gitdir, value ? value : ".");
    protect_gitdir(survey, gitdir, worktree.path);
    if (value && writable_find(survey->draft, worktree.path))
        protect_worktree(survey, worktree.path);
}

/* A submodule's name may hold slashes, so its git directory may lie some folders down. */
static void protect_modules(struct survey *survey, const char *folder, bool exists)
{
    workspace_protect_entries(survey->draft, PROTECT_GIT_MODULES, folder);
    if (!exists)
        return;
    AUTO(string_list_free) string_list names = list_entries(survey, folder, S_IFDIR);
    survey->depth++;
    VECTOR_FOR_EACH (name, &names) {
        AUTO_FREE char *path = path_join(folder, *name);
        /* An earlier task may have removed HEAD, but not the configuration. */
        if (has_file(survey, path, "config") || has_file(survey, path, "HEAD"))
            protect_module(survey, path);
        else
            protect_modules(survey, path, true);
    }
    survey->depth--;
}

static void protect_linked_worktrees(struct survey *survey, const char *common)
{
    struct draft *draft = survey->draft;
    AUTO_RESOLVED struct resolved folder =
        resolver_follow_from(&draft->resolver, common, "worktrees");
    if (!S_ISDIR(folder.mode) || !writable_find(draft, folder.path))
        return;
    AUTO(string_list_free) string_list names = list_entries(survey, folder.path, S_IFDIR);
    VECTOR_FOR_EACH (name, &names) {
        AUTO_FREE char *gitdir = path_join(folder.path, *name);
        AUTO_RESOLVED struct resolved pointer =
            git_follow_pointer(&draft->resolver, gitdir, "gitdir", "");
        AUTO_FREE char *worktree = pointer.path ? path_parent(pointer.path) : xstrdup(gitdir);
        protect_gitdir(survey, gitdir, worktree);
        if (S_ISREG(pointer.mode) && writable_find(draft, worktree))
            protect_worktree(survey, worktree);
    }
}

static bool is_first_visit(struct survey *survey, const char *gitdir)
{
    VECTOR_FOR_EACH (known, &survey->seen)
        if (!strcmp(*known, gitdir))
            return false;
    string_list_add(&survey->seen, gitdir);
    return may_visit(survey);
}

static void protect_gitdir(struct survey *survey, const char *gitdir, const char *worktree)
{
    struct draft *draft = survey->draft;
    if (!is_first_visit(survey, gitdir))
        return;
    survey->depth++;
    workspace_protect(draft, PROTECT_GIT, FILE_FIXED, gitdir, ".");
    workspace_protect(draft, PROTECT_GIT, FILE_DENY_WRITE, gitdir, "commondir");
    protect_config(survey, gitdir, "config.worktree", worktree);
    AUTO_RESOLVED struct resolved modules =
        resolver_follow_from(&draft->resolver, gitdir, "modules");
    if (modules.links.count)
        workspace_protect(draft, PROTECT_GIT_MODULES, FILE_FIXED, gitdir, "modules");
    if (writable_find(draft, modules.path))
        protect_modules(survey, modules.path, S_ISDIR(modules.mode));

    AUTO_RESOLVED struct resolved common = {0};
    if (has_file(survey, gitdir, "commondir"))
        common = git_follow_pointer(&draft->resolver, gitdir, "commondir", "");
    if (common.path && strcmp(common.path, gitdir) != 0) {
        workspace_protect(draft, PROTECT_GIT, FILE_DENY_WRITE, gitdir, "gitdir");
        protect_gitdir(survey, common.path, worktree);
    } else {
        protect_hooks(survey, gitdir, "hooks");
        protect_config(survey, gitdir, "config", worktree);
        /* A git outside renames this onto the configuration. */
        workspace_protect(draft, PROTECT_GIT_CONFIG, FILE_DENY_WRITE, gitdir, "config.lock");
        protect_linked_worktrees(survey, gitdir);
    }
    survey->depth--;
}

/* Also those not checked out yet: git enters whatever repository it finds at such a path. */
static void protect_listed_submodules(struct survey *survey, const char *worktree)
{
    AUTO_FREE char *list = path_join(worktree, ".gitmodules");
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_config_read(list, &settings);
    VECTOR_FOR_EACH (setting, &settings) {
        if (strcmp(setting->key, "submodule.path") != 0 || !may_visit(survey))
            continue;
        AUTO_RESOLVED struct resolved module =
            resolver_follow_from(&survey->draft->resolver, worktree, setting->value);
        const char *below = path_below(worktree, module.path);
        if (!below || !*below || !S_ISDIR(module.mode))
            continue;
        if (resolver_mode_of(&survey->draft->resolver, module.path, ".git"))
            protect_worktree(survey, module.path);
        else
            workspace_protect(survey->draft, PROTECT_GIT_MODULES, FILE_DENY_WRITE, module.path,
                              ".git");
    }
}

static void protect_worktree(struct survey *survey, const char *worktree)
{
    struct draft *draft = survey->draft;
    AUTO_RESOLVED struct resolved git = resolver_follow_from(&draft->resolver, worktree, ".git");
    if ((!git.mode && !git.links.count) || !is_first_visit(survey, worktree))
        return;
    survey->depth++;
    /* Were .git/HEAD broken, git would take a top with a HEAD for a bare repository. */
    workspace_protect(draft, PROTECT_GIT_HEAD, FILE_DENY_WRITE, worktree, "HEAD");
    AUTO(string_list_free) string_list files = git_user_files(draft);
    VECTOR_FOR_EACH (file, &files)
        protect_config(survey, "/", *file, worktree);
    if (S_ISDIR(git.mode)) {
        if (git.links.count)
            workspace_protect(draft, PROTECT_GIT, FILE_FIXED, worktree, ".git");
        protect_gitdir(survey, git.path, worktree);
    } else {
        workspace_protect(draft, PROTECT_GIT, FILE_DENY_WRITE, worktree, ".git");
        AUTO_RESOLVED struct resolved gitdir =
            git_follow_pointer(&draft->resolver, worktree, ".git", "gitdir: ");
        VECTOR_FOR_EACH (link, &gitdir.links)
            workspace_protect(draft, PROTECT_GIT, FILE_FIXED, "/", *link);
        if (gitdir.path)
            protect_gitdir(survey, gitdir.path, worktree);
    }
    protect_listed_submodules(survey, worktree);
    survey->depth--;
}

int git_add_protections(struct draft *draft, struct error *error)
{
    if (!workspace_protects(draft, PROTECT_GIT))
        return 0;
    struct survey survey = {.draft = draft};
    size_t before = draft->policy.files.count;
    protect_worktree(&survey, draft->policy.workspace);
    string_list_free(&survey.seen);
    bool is_too_many = survey.is_cut_short || draft->policy.files.count - before > POLICY_MAX_RULES;
    /* What one task made must close its own scope, and not keep every scope from loading. */
    if (is_too_many && draft->request->host) {
        while (draft->policy.files.count > before)
            file_rule_free(&draft->policy.files.items[--draft->policy.files.count]);
        workspace_protect(draft, PROTECT_GIT, FILE_DENY_WRITE, "/", draft->policy.workspace);
        draft_warn(draft, "%s is read-only: its repository has too much to protect",
                   draft->policy.workspace);
        return 0;
    }
    if (is_too_many)
        return error_set(error, E2BIG,
                         "the repository in %s has too many submodules, worktrees or includes to "
                         "protect; look into it, or run with --unprotect .git",
                         draft->policy.workspace);
    return 0;
}
