#include "workspace/git/config_protections.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "workspace/git/scripts.h"
#include "workspace/git/user.h"
#include "workspace/protections.h"
#include "workspace/writable.h"

enum {
    COMMAND_COST = 64, /* of scanning a byte of a command, against that of reading it */
};

enum value_kind {
    VALUE_OTHER,
    VALUE_HOOKS,   /* a directory */
    VALUE_PROGRAM, /* one file, with no shell */
    VALUE_COMMAND,
    VALUE_MONITOR, /* a command that runs at each `git status`, so any path in it counts */
    VALUE_HELPER,  /* a command if it starts with "!" or "/" */
    VALUE_ALIAS,   /* a command if it starts with "!" */
};

/* Keys without their subsection, from git-config(1) and git-lfs-config(5). A "." ends a prefix. */
static const struct {
    const char *key;
    enum value_kind kind;
} program_keys[] = {
    {"alias.", VALUE_ALIAS},
    {"browser.cmd", VALUE_COMMAND},
    {"browser.path", VALUE_PROGRAM},
    {"core.alternaterefscommand", VALUE_COMMAND},
    {"core.askpass", VALUE_PROGRAM},
    {"core.editor", VALUE_COMMAND},
    {"core.fsmonitor", VALUE_MONITOR},
    {"core.gitproxy", VALUE_COMMAND},
    {"core.hookspath", VALUE_HOOKS},
    {"core.pager", VALUE_COMMAND},
    {"core.sshcommand", VALUE_COMMAND},
    {"credential.helper", VALUE_HELPER},
    {"diff.command", VALUE_COMMAND},
    {"diff.external", VALUE_COMMAND},
    {"diff.textconv", VALUE_COMMAND},
    {"difftool.cmd", VALUE_COMMAND},
    {"difftool.path", VALUE_PROGRAM},
    {"filter.clean", VALUE_COMMAND},
    {"filter.process", VALUE_COMMAND},
    {"filter.smudge", VALUE_COMMAND},
    {"gc.recentobjectshook", VALUE_COMMAND},
    {"gpg.defaultkeycommand", VALUE_COMMAND},
    {"gpg.program", VALUE_PROGRAM},
    {"guitool.cmd", VALUE_COMMAND},
    {"hook.command", VALUE_COMMAND},
    {"imap.tunnel", VALUE_COMMAND},
    {"init.templatedir", VALUE_HOOKS},
    {"instaweb.httpd", VALUE_COMMAND},
    {"interactive.difffilter", VALUE_COMMAND},
    {"lfs.clean", VALUE_COMMAND},
    {"lfs.path", VALUE_PROGRAM},
    {"lfs.smudge", VALUE_COMMAND},
    {"man.cmd", VALUE_COMMAND},
    {"man.path", VALUE_PROGRAM},
    {"merge.driver", VALUE_COMMAND},
    {"mergetool.cmd", VALUE_COMMAND},
    {"mergetool.path", VALUE_PROGRAM},
    {"pager.", VALUE_COMMAND},
    {"remote.receivepack", VALUE_COMMAND},
    {"remote.uploadpack", VALUE_COMMAND},
    {"sendemail.cccmd", VALUE_COMMAND},
    {"sendemail.headercmd", VALUE_COMMAND},
    {"sendemail.sendmailcmd", VALUE_COMMAND},
    {"sendemail.smtpserver", VALUE_PROGRAM},
    {"sendemail.tocmd", VALUE_COMMAND},
    {"sequence.editor", VALUE_COMMAND},
    {"submodule.update", VALUE_ALIAS},
    {"tar.command", VALUE_COMMAND},
    {"trailer.cmd", VALUE_COMMAND},
    {"trailer.command", VALUE_COMMAND},
    {"uploadpack.packobjectshook", VALUE_COMMAND},
};

static enum value_kind kind_of(const char *key)
{
    for (size_t i = 0; i < ARRAY_SIZE(program_keys); i++) {
        const char *known = program_keys[i].key;
        if (text_starts_with(key, known) && (!key[strlen(known)] || text_ends_with(known, ".")))
            return program_keys[i].kind;
    }
    return VALUE_OTHER;
}

void git_protect_hooks(struct git_scan *scan, const char *path)
{
    struct policy_builder *builder = scan->builder;
    if (!git_scan_is_first(scan, "hooks", path))
        return;
    AUTO_RESOLVED struct resolved hooks = resolver_follow(&builder->resolver, path);
    if (path_covers(hooks.path, builder->policy.workspace)) {
        builder_warn(builder, WARN_CHECK,
                     "git looks for hooks in %s, which stays writable; move them to a "
                     "directory of their own",
                     hooks.path);
        return;
    }
    workspace_protect(builder, PROTECT_GIT_HOOKS, FILE_DENY_WRITE, "/", path);
    /* Husky's hooks only call the scripts one level up. */
    if (text_ends_with(hooks.path, "/.husky/_"))
        workspace_protect(builder, PROTECT_GIT_HOOKS, FILE_DENY_WRITE, hooks.path, "..");
    if (!S_ISDIR(hooks.mode))
        return;
    AUTO(string_list_free) string_list links = git_scan_list(scan, hooks.path, S_IFLNK);
    VECTOR_FOR_EACH (link, &links)
        if (git_scan_may_visit(scan))
            workspace_protect(builder, PROTECT_GIT_HOOKS, FILE_DENY_WRITE, hooks.path, *link);
}

/*
 * Goes by the names in the user's own setting, below the write grant. A marker such as pyvenv.cfg
 * would not do, because a task could make one to lift the protection of the next run.
 */
static bool is_installed_dependency(struct policy_builder *builder, const char *path)
{
    static const char *const directories[] = {"/node_modules/", "/.venv/", "/venv/",
                                              "/vendor/bin/"};
    const struct path_pattern *grant = writable_find(builder, path);
    if (!grant || strstr(path, "/../"))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
        if (strstr(path_below(grant->path, path) - 1, directories[i]))
            return true;
    return false;
}

/* A missing script is protected too, since a task could create it, unless must_exist is set. */
static void protect_script(struct git_scan *scan, const char *path, bool must_exist)
{
    struct policy_builder *builder = scan->builder;
    if (!git_scan_is_first(scan, must_exist ? "existing script" : "script", path))
        return;
    AUTO_RESOLVED struct resolved script = resolver_follow(&builder->resolver, path);
    if ((!S_ISREG(script.mode) && (script.mode || must_exist)) ||
        !writable_reaches(builder, &script))
        return;
    /* All that such a program loads is writable, so a rule would only break reinstalling it. */
    if (is_installed_dependency(builder, path))
        builder_warn(builder, WARN_CHECK,
                     "git outside runs %s, which stays writable with the other installed "
                     "dependencies; install it outside the workspace",
                     path);
    else
        workspace_protect(builder, PROTECT_GIT_HOOKS, FILE_DENY_WRITE, "/", path);
}

static string_list paths_of(const char *value, enum value_kind kind)
{
    string_list paths = {0};
    const char *plain = git_without_optional(value);
    if (kind == VALUE_HOOKS || (kind == VALUE_PROGRAM && strchr(value, '/')))
        string_list_add(&paths, plain);
    /* An older git takes the prefix for a part of the directory's name. */
    if (kind == VALUE_HOOKS && plain != value)
        string_list_add(&paths, value);
    if (kind == VALUE_COMMAND || kind == VALUE_MONITOR || (kind == VALUE_HELPER && *value == '/'))
        git_scripts_find(plain, kind == VALUE_MONITOR, &paths);
    else if ((kind == VALUE_HELPER || kind == VALUE_ALIAS) && *value == '!')
        git_scripts_find(value + 1, false, &paths);
    return paths;
}

void git_protect_programs(struct git_scan *scan, const git_settings *programs, const char *worktree)
{
    VECTOR_FOR_EACH (setting, programs) {
        if (scan->is_cut_short)
            return;
        enum value_kind kind = kind_of(setting->key);
        AUTO_FREE char *path =
            git_literal_path(setting->value, worktree, scan->builder->policy.real_home);
        if (!path)
            continue;
        /* An alias's script, or a bare word as in `bun test`, counts only if the file exists. */
        if (kind == VALUE_HOOKS)
            git_protect_hooks(scan, path);
        else
            protect_script(scan, path, kind == VALUE_ALIAS || !strpbrk(setting->value, "./"));
    }
}

/* An include counts whatever its condition, which a task could make true by changing branch. */
static void protect_settings(struct git_scan *scan, const git_settings *settings,
                             const char *directory, git_settings *programs)
{
    VECTOR_FOR_EACH (setting, settings) {
        if (git_setting_is_include(setting)) {
            AUTO_FREE char *path =
                git_literal_path(setting->value, directory, scan->builder->policy.real_home);
            if (path)
                git_protect_config(scan, path, programs);
        }
        enum value_kind kind = kind_of(setting->key);
        if (kind == VALUE_OTHER)
            continue;
        scan->bytes += strlen(setting->value) * COMMAND_COST;
        if (!git_scan_may_visit(scan))
            return;
        AUTO(string_list_free) string_list paths = paths_of(setting->value, kind);
        VECTOR_FOR_EACH (path, &paths)
            if (git_scan_may_visit(scan))
                git_settings_add(programs, setting->key, *path);
    }
}

void git_protect_config(struct git_scan *scan, const char *path, git_settings *programs)
{
    struct policy_builder *builder = scan->builder;
    if (!git_scan_may_visit(scan))
        return;
    AUTO_RESOLVED struct resolved file = resolver_follow(&builder->resolver, path);
    /* GIT_CONFIG_GLOBAL is often /dev/null. */
    if (!S_ISCHR(file.mode) && writable_reaches(builder, &file) &&
        git_scan_is_first(scan, "config", path))
        workspace_protect(builder, PROTECT_GIT_CONFIG, FILE_DENY_WRITE, "/", path);
    if (!file.mode)
        return;
    AUTO_FREE char *parent = path_parent(path);
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_scan_read_config(scan, path, &settings);
    scan->depth++;
    protect_settings(scan, &settings, parent, programs);
    scan->depth--;
}

void git_protect_user_config(struct git_scan *scan)
{
    AUTO(string_list_free) string_list files = git_user_files(scan->builder, true);
    VECTOR_FOR_EACH (file, &files)
        git_protect_config(scan, *file, &scan->user_programs);
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_user_environment(scan->builder, &settings);
    protect_settings(scan, &settings, NULL, &scan->user_programs);
    git_protect_programs(scan, &scan->user_programs, NULL);
}
