/* Where git in the sandbox would silently commit something else than git outside. */
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/file_verdict.h"
#include "workspace/settings/carry.h"

enum {
    MAX_ATTRIBUTES_BYTES = 1 << 20,
    MAX_FILTERS = 64,
};

/* Whether git in the sandbox finds this file of the user's in its usual place. */
static bool is_read_inside(struct policy_builder *builder, const char *file)
{
    const char *home = builder->policy.real_home;
    const char *name = file && home ? path_below(home, file) : NULL;
    if (!name || !carry_shows_real(builder, name))
        return file && !strcmp(file, "/etc/gitconfig");
    AUTO_RESOLVED struct resolved real = resolver_follow(&builder->resolver, file);
    return carry_task_may_read(builder, real.path);
}

/* Git skips an include that is missing, as one below a private home is, but dies at a closed one.
 */
static void warn_if_closed(struct policy_builder *builder, const struct git_setting *include)
{
    AUTO_RESOLVED struct resolved real = resolver_follow(&builder->resolver, include->file);
    struct file_facts facts = {.path = real.path, .is_public = real.mode & S_IROTH};
    if (!S_ISREG(real.mode) || !file_check(&builder->policy, FILE_OP_READ, &facts).error ||
        (text_starts_with(include->value, "~/") && builder->policy.home_mode != HOME_REAL))
        return;
    AUTO_FREE char *flag = text_of_flag("--read", real.path);
    builder_warn(
        builder, WARN_EXEC,
        "git may fail, since the repository's configuration includes a closed file; add %s", flag);
}

/* Included settings carry over as global ones, which the repository's own then beat. */
static void warn_of_lost_overrides(struct policy_builder *builder, const git_settings *settings)
{
    AUTO(hash_table_free) struct hash_table names = {0};
    AUTO_FREE const struct git_setting **winners = xcalloc(settings->count, sizeof(void *));
    for (size_t i = settings->count; i--;) {
        const struct git_setting *setting = &settings->items[i];
        AUTO_FREE char *name = git_setting_name(setting->key, setting->subsection);
        const struct git_setting **slot = &winners[hash_table_add(&names, name, strlen(name)) - 1];
        const struct git_setting *winner = *slot;
        if (!winner || setting->is_local)
            *slot = setting;
        if (!winner || winner->is_local || !winner->file || !setting->is_local ||
            !strcmp(winner->value, setting->value) || *setting->subsection ||
            carry_kind_of("git", name) != CARRY_PLAIN || is_read_inside(builder, winner->file))
            continue;
        AUTO_FREE char *flag = text_of_flag("--read", winner->file);
        builder_warn(builder, WARN_EXEC,
                     "git will use the repository's own %s, which an included file overrides "
                     "outside; add %s",
                     name, flag);
    }
}

void carry_git_check_includes(struct policy_builder *builder, const git_settings *settings)
{
    bool has_include = false;
    VECTOR_FOR_EACH (setting, settings) {
        if (setting->is_local && git_setting_is_include(setting)) {
            has_include = true;
            warn_if_closed(builder, setting);
        }
    }
    if (has_include)
        warn_of_lost_overrides(builder, settings);
}

/* What `git lfs install` writes. It holds no secret, and needs no network. */
static bool is_lfs_clean(const struct git_setting *setting)
{
    return setting && !strcmp(setting->key, "filter.clean") &&
           !strcmp(setting->value, "git-lfs clean -- %f");
}

static bool is_required(const git_settings *settings, const char *filter)
{
    const struct git_setting *required = git_config_find(settings, "filter.required", filter);
    return required && (required->is_bare || git_is_true(required->value));
}

const char *carry_git_filter_command(struct policy_builder *builder, const git_settings *settings,
                                     const struct git_setting *setting)
{
    if (is_lfs_clean(setting))
        return setting->value;
    /* `required` is there to stop a commit, and must not also stop a checkout. */
    bool is_needed = !strcmp(setting->key, "filter.smudge") &&
                     is_required(settings, setting->subsection) &&
                     !is_read_inside(builder, setting->file);
    return is_needed ? "cat" : NULL;
}

static bool workspace_uses_filter(const struct policy_builder *builder, const char *filter)
{
    AUTO_FREE char *path = path_join(builder->policy.workspace, ".gitattributes");
    AUTO_BUFFER struct buffer text = {0};
    (void)git_read_file(path, MAX_ATTRIBUTES_BYTES, &text);
    AUTO_FREE char *wanted = xasprintf("filter=%s", filter);
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, " \t");
        for (char *words = *line == '#' ? NULL : line; words;)
            if (!strcmp(strsep(&words, " \t\r"), wanted))
                return true;
    }
    return false;
}

void carry_git_check_filters(struct policy_builder *builder, const git_settings *settings)
{
    size_t count = 0;
    VECTOR_FOR_EACH (setting, settings) {
        const char *filter = setting->subsection;
        if (setting->is_local ||
            (strcmp(setting->key, "filter.clean") != 0 &&
             strcmp(setting->key, "filter.process") != 0) ||
            ++count > MAX_FILTERS)
            continue;
        /* Git prefers `process` to `clean`. */
        const struct git_setting *clean = git_config_find(settings, "filter.clean", filter);
        const struct git_setting *process = git_config_find(settings, "filter.process", filter);
        if (setting != (process ? process : clean) || is_lfs_clean(clean) ||
            (clean && clean->is_local) || is_read_inside(builder, setting->file) ||
            !workspace_uses_filter(builder, filter))
            continue;
        builder_warn(
            builder, WARN_ALWAYS,
            ".gitattributes uses your filter \"%s\", a program that stays behind, so git will %s; "
            "add them outside, or define the filter in the repository's own configuration",
            filter,
            is_required(settings, filter) ? "fail when such files have changed"
                                          : "add such files unfiltered");
    }
}
