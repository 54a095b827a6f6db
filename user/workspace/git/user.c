#include "workspace/git/user.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/read/home_paths.h"
#include "workspace/git/condition.h"
#include "workspace/git/repository.h"

enum {
    MAX_INCLUDE_DEPTH = 10, /* git's own limit */
    MAX_FILES = 256,
    MAX_URLS = 256,
};

struct reading {
    struct policy_builder *builder;
    struct git_context context;
    string_list repository_files;
    git_settings *out;
    size_t files;
    size_t bytes;
    size_t depth;
    bool asks_for_urls;
};

/* Git changes to the worktree's top before it opens a relative path. */
static void add_file(const struct policy_builder *builder, const char *name, string_list *files)
{
    char *path =
        name ? git_literal_path(name, builder->policy.workspace, builder->policy.real_home) : NULL;
    if (path)
        *VECTOR_PUSH(files) = path;
}

string_list git_user_files(const struct policy_builder *builder, bool with_overridden)
{
    string_list files = {0};
    const char *system = builder_getenv(builder, "GIT_CONFIG_SYSTEM");
    if (with_overridden || !git_is_true(builder_getenv(builder, "GIT_CONFIG_NOSYSTEM"))) {
        add_file(builder, with_overridden || !system ? "/etc/gitconfig" : NULL, &files);
        add_file(builder, system, &files);
    }
    const char *global = builder_getenv(builder, "GIT_CONFIG_GLOBAL");
    if (with_overridden || !global) {
        const char *config_home = home_directory_variable(builder, "XDG_CONFIG_HOME");
        AUTO_FREE char *moved = config_home ? path_join(config_home, "git/config") : NULL;
        add_file(builder, with_overridden || !moved ? "~/.config/git/config" : NULL, &files);
        add_file(builder, moved, &files);
        add_file(builder, "~/.gitconfig", &files);
    }
    add_file(builder, global, &files);
    return files;
}

void git_user_environment(const struct policy_builder *builder, git_settings *out)
{
    const char *count = builder_getenv(builder, "GIT_CONFIG_COUNT");
    for (unsigned long i = 0; count && i < strtoul(count, NULL, 10); i++) {
        AUTO_FREE char *key_name = xasprintf("GIT_CONFIG_KEY_%lu", i);
        AUTO_FREE char *value_name = xasprintf("GIT_CONFIG_VALUE_%lu", i);
        const char *key = getenv(key_name);
        const char *value = getenv(value_name);
        if (!key || !value)
            return;
        git_settings_add(out, key, value);
    }
}

static void read_file(struct reading *reading, const char *path, bool is_users);

static void read_include(struct reading *reading, const struct git_setting *include,
                         const char *file, bool is_users)
{
    const char *condition = include->subsection;
    reading->asks_for_urls |= text_starts_with(condition, "hasconfig:");
    bool holds = !strcmp(include->key, "include.path")
                     ? !*condition
                     : git_condition_holds(&reading->context, condition, file);
    if (!holds || ++reading->files > MAX_FILES)
        return;
    AUTO_FREE char *directory = file ? path_parent(file) : NULL;
    AUTO_FREE char *path = git_literal_path(include->value, directory, reading->context.home);
    if (!path)
        return;
    /* Git inside reads a repository's includes itself, but not by "~" or beyond the workspace. */
    AUTO_RESOLVED struct resolved real = resolver_follow(reading->context.resolver, path);
    bool is_outside =
        include->value[0] == '~' || !path_covers(reading->builder->policy.workspace, real.path);
    if (!is_users && is_outside)
        *VECTOR_PUSH(reading->out) =
            (struct git_setting){xstrdup("include.path"), xstrdup(""), xstrdup(include->value),
                                 xstrdup(path), .is_local = true};
    read_file(reading, path, is_users || is_outside);
}

/* The file is NULL for the environment. Moves the settings out of the list. */
static void take_settings(struct reading *reading, git_settings *settings, const char *file,
                          bool is_users)
{
    string_list *urls = &reading->context.urls;
    VECTOR_FOR_EACH (setting, settings) {
        if (!strcmp(setting->key, "remote.url") && *setting->subsection && urls->count < MAX_URLS)
            string_list_add(urls, setting->value);
        if (git_setting_is_include(setting)) {
            read_include(reading, setting, file, is_users);
        } else if (reading->out->count < GIT_MAX_SETTINGS) {
            setting->is_local = !is_users;
            setting->file = xstrdup_or_null(file);
            *VECTOR_PUSH(reading->out) = *setting;
            *setting = (struct git_setting){0};
        }
    }
}

static void read_file(struct reading *reading, const char *path, bool is_users)
{
    if (reading->bytes >= GIT_MAX_CONFIG_BYTES || reading->depth > MAX_INCLUDE_DEPTH)
        return;
    AUTO_GIT_SETTINGS git_settings settings = {0};
    reading->bytes += git_config_read(path, &settings);
    reading->depth++;
    take_settings(reading, &settings, path, is_users);
    reading->depth--;
}

static void read_all(struct reading *reading)
{
    reading->files = reading->bytes = 0;
    AUTO(string_list_free) string_list files = git_user_files(reading->builder, false);
    VECTOR_FOR_EACH (path, &files)
        read_file(reading, *path, true);
    VECTOR_FOR_EACH (path, &reading->repository_files)
        read_file(reading, *path, false);
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_user_environment(reading->builder, &settings);
    take_settings(reading, &settings, NULL, true);
}

/* Git also tries the path by which the shell came to the worktree's top. */
static void add_unresolved_gitdir(struct reading *reading, const char *top)
{
    const char *shell = home_directory_variable(reading->builder, "PWD");
    AUTO_RESOLVED struct resolved real =
        resolver_follow(reading->context.resolver, shell ? shell : top);
    *VECTOR_PUSH(&reading->context.gitdirs) =
        path_join(shell && !strcmp(real.path, top) ? shell : top, ".git");
}

/* Where there is no repository yet, the conditions see the one that `git init` would make. */
static void describe_repository(struct reading *reading)
{
    struct policy_builder *builder = reading->builder;
    struct resolver *resolver = &builder->resolver;
    const char *start = builder->policy.workspace;
    if (builder->current_directory && path_covers(start, builder->current_directory))
        start = builder->current_directory;
    AUTO_FREE char *found = repository_find(builder, start);
    const char *top = found ? found : start;
    string_list_add(&reading->context.worktrees, top);
    if (!S_ISREG(resolver_mode_of(resolver, top, ".git")))
        add_unresolved_gitdir(reading, top);
    AUTO_RESOLVED struct resolved gitdir = git_find_gitdir(resolver, top);
    if (!gitdir.path) {
        *VECTOR_PUSH(&reading->context.gitdirs) = path_join(top, ".git");
        return;
    }
    string_list_add(&reading->context.gitdirs, gitdir.path);
    reading->context.branch = git_read_line(gitdir.path, "HEAD", "ref: refs/heads/");
    AUTO_RESOLVED struct resolved common =
        git_follow_pointer(resolver, gitdir.path, "commondir", "");
    string_list *files = &reading->repository_files;
    *VECTOR_PUSH(files) = path_join(common.path ? common.path : gitdir.path, "config");
    *VECTOR_PUSH(files) = path_join(gitdir.path, "config.worktree");
}

void git_user_settings(struct policy_builder *builder, git_settings *out)
{
    struct reading reading = {
        .builder = builder,
        .context = {.resolver = &builder->resolver, .home = builder->policy.real_home},
        .out = out,
    };
    describe_repository(&reading);
    read_all(&reading);
    /* "hasconfig:" sees the remotes of every file, also of those that come after it. */
    if (reading.asks_for_urls) {
        git_settings_free(out);
        read_all(&reading);
    }
    git_context_free(&reading.context);
    string_list_free(&reading.repository_files);
}
