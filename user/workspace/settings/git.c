/* Carries the user's git settings, and opens the ignore and attributes files that they name. */
#include <string.h>

#include "base/path.h"
#include "policy/file_verdict.h"
#include "policy/read/profile.h"
#include "workspace/git/user.h"
#include "workspace/home_links.h"
#include "workspace/settings/carry.h"
#include "workspace/writable.h"

enum {
    MAX_LOOKAHEAD = 256, /* a key that is repeated further on is written twice, which git accepts */
};

static void write_quoted(const char *text, struct buffer *out)
{
    buffer_add_char(out, '"');
    for (; *text; text++) {
        if (strchr("\"\\\n", *text))
            buffer_add_char(out, '\\');
        buffer_add(out, *text == '\n' ? "n" : text, 1);
    }
    buffer_add_char(out, '"');
}

/* A NULL value makes a bare key. */
static void write_setting(const char *key, const char *subsection, const char *value,
                          struct buffer *out)
{
    const char *dot = strrchr(key, '.');
    buffer_printf(out, "[%.*s%s", (int)(dot - key), key, *subsection ? " " : "");
    if (*subsection)
        write_quoted(subsection, out);
    buffer_printf(out, "]\n\t%s%s", dot + 1, value ? " = " : "");
    if (value)
        write_quoted(value, out);
    buffer_add_char(out, '\n');
}

static bool is_named_like_patterns(const struct resolved *file)
{
    const char *name = path_name(file->path);
    return strcasestr(name, "ignore") || strcasestr(name, "exclude") ||
           strcasestr(name, "attributes");
}

static bool task_may(const struct policy_builder *builder, enum file_op op, const char *path)
{
    return !file_check(&builder->policy, op, &(struct file_facts){.path = path}).error;
}

/*
 * A configuration file in the workspace is usually protected, but a task's commit can still change
 * it through git outside. It is therefore believed only about a file that is named like patterns.
 */
static bool task_may_have_named(struct policy_builder *builder, const char *config_path,
                                const struct resolved *file)
{
    AUTO_RESOLVED struct resolved config = resolver_follow(&builder->resolver, config_path);
    if (!writable_reaches(builder, &config))
        return false;
    VECTOR_FOR_EACH (link, &config.links)
        if (task_may(builder, FILE_OP_REMOVE, *link))
            return true;
    return task_may(builder, FILE_OP_WRITE, config.path) || !is_named_like_patterns(file);
}

/* NULL, or why the file stays closed. */
static const char *open_patterns(struct policy_builder *builder, const struct resolved *file,
                                 const char *named_in)
{
    if (!file->mode || S_ISCHR(file->mode) || carry_task_may_read(builder, file->path))
        return NULL;
    if (named_in && task_may_have_named(builder, named_in, file))
        return "a task can change the setting that names it";
    if (!writable_trusts_links(builder, file))
        return "it is behind a symlink that a task could have made";
    /* A task of another workspace may have pointed the setting at a key. */
    if (!S_ISREG(file->mode) || (!(file->mode & S_IROTH) && !is_named_like_patterns(file)))
        return "it is private, and not named like a file of patterns";
    return carry_grant(builder, file->path) ? NULL : CARRY_DENIED;
}

/* With no setting, git uses the usual file. */
static void carry_patterns(struct policy_builder *builder, const git_settings *settings,
                           const char *key, const char *usual, struct buffer *out)
{
    const struct git_setting *last = git_config_find(settings, key, "");
    struct policy *policy = &builder->policy;
    AUTO_FREE char *path = last ? git_literal_path(git_without_optional(last->value),
                                                   policy->workspace, policy->real_home)
                                : profile_expand(builder, usual);
    if (!path)
        return;
    AUTO_RESOLVED struct resolved file = resolver_follow(&builder->resolver, path);
    if (!file.mode && !last)
        return;
    struct carrier carrier = {builder, "git", last && last->file ? last->file : path, NULL};
    const char *reason = open_patterns(builder, &file, last ? last->file : NULL);
    if (reason) {
        carry_leave(&carrier, key, reason);
        builder_warn(builder, WARN_ALWAYS, "git will work without %s, which stays closed: %s", path,
                     reason);
        return;
    }
    /* A relative path names a file in each repository. */
    bool is_relative = last && !strchr("/~:", *last->value);
    write_setting(key, "", carry_keep(&carrier, key, is_relative ? last->value : file.path), out);
    /* The user's own .gitconfig comes last, and its "~" is the private home. */
    if (last && *last->value == '~' && file.mode && carry_shows_real(builder, ".gitconfig")) {
        home_add_link(builder, &(struct file_rule){.pattern.path = file.path}, path);
        home_finish_links(builder);
    }
}

static bool is_overridden(const git_settings *settings, const struct git_setting *setting)
{
    if (!strcmp(setting->key, "safe.directory") || !strcmp(setting->key, "url.insteadof"))
        return false;
    for (const struct git_setting *later = setting + 1;
         later < settings->items + settings->count && later - setting < MAX_LOOKAHEAD; later++)
        if (!strcmp(later->key, setting->key) && !strcmp(later->subsection, setting->subsection))
            return true;
    return false;
}

static void carry_setting(struct policy_builder *builder, const git_settings *settings,
                          const struct git_setting *setting, struct buffer *out)
{
    const struct carrier carrier = {builder, "git",
                                    setting->file ? setting->file : "the environment", NULL};
    AUTO_FREE char *subsection = carry_without_tokens(setting->subsection, CARRY_PLAIN);
    /* Git in the sandbox reads the system's file itself. */
    if (!subsection || !strcmp(carrier.source, "/etc/gitconfig"))
        return;
    AUTO_FREE char *name = git_setting_name(setting->key, subsection);
    if (carry_kind_of("git", name) == CARRY_PATTERN_FILE)
        return;
    const char *command = carry_git_filter_command(builder, settings, setting);
    const char *value =
        command ? carry_keep(&carrier, name, command)
                : carry_value(&carrier, name, setting->is_bare ? "true" : setting->value);
    if (value)
        write_setting(setting->key, subsection, setting->is_bare ? NULL : value, out);
}

/* Whether a setting from another file follows one from the user's .gitconfig. */
static bool is_gitconfig_overridden(const git_settings *settings, const char *gitconfig)
{
    bool has_begun = false;
    VECTOR_FOR_EACH (setting, settings) {
        bool is_in_it = setting->file && !strcmp(setting->file, gitconfig);
        if (has_begun && !is_in_it)
            return true;
        has_begun |= is_in_it;
    }
    return false;
}

/*
 * Git reads .config/git/config and then .gitconfig, and `git config --global` writes to the second.
 * A kept home leaves that one to the task, so that the first can follow the user's settings.
 */
static void place(struct policy_builder *builder, const git_settings *settings,
                  const struct buffer *content)
{
    struct policy *policy = &builder->policy;
    static const char *const names[] = {".config/git/config", ".gitconfig"};
    AUTO_BUFFER struct buffer includes = {0};
    AUTO_FREE char *gitconfig = profile_expand(builder, "${home}/.gitconfig");
    bool is_free[2];
    size_t first = policy->home_files.count;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        AUTO_FREE char *path = path_join(policy->real_home ? policy->real_home : "/", names[i]);
        AUTO_RESOLVED struct resolved real = resolver_follow(&builder->resolver, path);
        is_free[i] = !carry_shows_real(builder, names[i]);
        if (!is_free[i] && real.mode && carry_task_may_read(builder, real.path))
            write_setting("include.path", "", real.path, &includes);
        if (policy->home_mode != HOME_REAL)
            carry_add_file(builder, policy->home, names[i], is_free[i] ? real.path : NULL);
    }
    if (!content->length)
        return;
    struct home_file *file;
    if (is_free[1] && (policy->home_mode == HOME_FRESH || !is_free[0])) {
        file = &policy->home_files.items[first + 1];
    } else if (is_free[0] && (is_free[1] || !is_gitconfig_overridden(settings, gitconfig))) {
        file = &policy->home_files.items[first];
        if (is_free[1]) {
            file[1].is_seed = true;
            buffer_add_text(&file[1].content, "# Your own settings are in .config/git/config.\n");
        }
    } else {
        file = carry_add_named_file(builder, "GIT_CONFIG_GLOBAL");
        buffer_add_text(&file->content, buffer_text(&includes));
    }
    buffer_add_text(&file->content, buffer_text(content));
}

/* Git in the sandbox reads the repository's own settings itself. */
static void drop_local_and_denied(struct policy_builder *builder, git_settings *settings)
{
    git_settings kept = {0};
    AUTO_FREE char *file = NULL;
    bool is_denied = false;
    VECTOR_FOR_EACH (setting, settings) {
        if (setting->is_local)
            continue;
        if (setting->file && (!file || strcmp(file, setting->file) != 0)) {
            free(file);
            file = xstrdup(setting->file);
            if ((is_denied = carry_is_denied(builder, file)))
                carry_leave(&(struct carrier){builder, "git", file, NULL}, "*", CARRY_DENIED);
        }
        if (setting->file && is_denied)
            continue;
        *VECTOR_PUSH(&kept) = *setting;
        *setting = (struct git_setting){0};
    }
    git_settings_free(settings);
    *settings = kept;
}

void carry_git(struct policy_builder *builder)
{
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_user_settings(builder, &settings);
    carry_git_check_includes(builder, &settings);
    carry_git_check_filters(builder, &settings);
    drop_local_and_denied(builder, &settings);
    AUTO_BUFFER struct buffer content = {0};
    VECTOR_FOR_EACH (setting, &settings)
        if (!is_overridden(&settings, setting))
            carry_setting(builder, &settings, setting, &content);
    carry_patterns(builder, &settings, "core.excludesfile", CARRY_CONFIG "/git/ignore", &content);
    carry_patterns(builder, &settings, "core.attributesfile", CARRY_CONFIG "/git/attributes",
                   &content);
    place(builder, &settings, &content);
    if (builder->policy.home_mode == HOME_REAL || !carry_shows_real(builder, ".gitconfig")) {
        builder->policy.git_user_name = xstrdup_or_null(git_config_get(&settings, "user.name"));
        builder->policy.git_user_email = xstrdup_or_null(git_config_get(&settings, "user.email"));
    }
}
