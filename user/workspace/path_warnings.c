#include "workspace/path_warnings.h"

#include <dirent.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/pattern.h"
#include "policy/read/joined_list.h"
#include "policy/warn/path_mistakes.h"
#include "workspace/writable.h"

enum {
    MOST_NAMED = 3,
    /* Each pattern is compared with each grant, and each such pair with each restriction. */
    MOST_PATTERNS = 32,
    MOST_GRANTS = 64,
};

/* One of the user's own rules, with its real path. */
struct user_rule {
    const struct written_rule *written;
    const struct file_rule *rule;
    struct resolved target;
};

typedef VECTOR(struct user_rule) user_rules;

static void user_rules_free(user_rules *rules)
{
    VECTOR_FOR_EACH (rule, rules)
        resolved_free(&rule->target);
    free(rules->items);
}

/* The outermost missing directory above a write grant, if the task cannot make it. Else NULL. */
static char *find_missing_parent(struct policy_builder *builder, const struct file_rule *grant,
                                 const char *path)
{
    AUTO_FREE char *missing = NULL;
    AUTO_FREE char *directory = grant->pattern.name ? xstrdup(path) : path_parent(path);
    while (access(directory, F_OK) < 0 && errno == ENOENT) {
        free(missing);
        missing = directory;
        directory = path_parent(missing);
    }
    if (string_list_has(&builder->temp_directories, directory))
        return NULL;
    return missing && !writable_find(builder, missing) ? TAKE_PTR(missing) : NULL;
}

static void warn_of_missing_grant(struct policy_builder *builder, const struct file_rule *grant,
                                  const char *path)
{
    AUTO_FREE char *missing =
        grant->effects & FILE_WRITE ? find_missing_parent(builder, grant, path) : NULL;
    if (missing)
        builder_warn(builder, WARN_CHECK,
                     "%s: the task cannot create this, since %s is missing and not writable; make "
                     "the directories first",
                     grant->origin.text, missing);
    else
        builder_warn(builder, WARN_CHECK, "%s: %s does not exist; the grant holds once it does",
                     grant->origin.text, path);
}

/* A policy may deny many dotfiles that this machine lacks, so exec gives them one line. */
static void warn_of_missing_restrictions(struct policy_builder *builder, const user_rules *missing)
{
    if (missing->count < 2 || !(builder->request->skip_warnings || builder->request->is_brief)) {
        VECTOR_FOR_EACH (each, missing)
            builder_warn(builder, WARN_EXEC,
                         "%s: nothing is at %s; the rule holds once there is, but check the "
                         "spelling",
                         each->rule->origin.text, each->target.path);
        return;
    }
    AUTO_BUFFER struct buffer names = {0};
    for (size_t i = 0; i < missing->count && i <= MOST_NAMED; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "",
                      i < MOST_NAMED ? missing->items[i].written->text : "...");
    builder_warn(builder, WARN_EXEC,
                 "nothing is at %zu restricted paths (%s); each rule holds once there is, and "
                 "\"bpfsbx check\" lists them",
                 missing->count, buffer_text(&names));
}

static bool has_matching_entry(const char *directory, const char *glob)
{
    AUTO_CLOSEDIR DIR *entries = opendir(directory);
    if (!entries)
        return false;
    const struct dirent *entry = readdir(entries);
    while (entry && (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..") ||
                     !glob_matches(glob, entry->d_name, strlen(entry->d_name))))
        entry = readdir(entries);
    return entry != NULL;
}

/* Toolchains and caches lie in the system's directories, or in hidden ones of the home. */
static bool is_for_tools(const struct policy_builder *builder, const char *path)
{
    static const char *const tops[] = {"/usr", "/opt",  "/nix", "/snap",    "/etc",      "/dev",
                                       "/sys", "/proc", "/run", "/var/lib", "/var/cache"};
    const char *in_home =
        builder->policy.real_home ? path_below(builder->policy.real_home, path) : NULL;
    if (in_home)
        return in_home[0] == '.' || path_covers("go/pkg", in_home) || path_covers("sdk", in_home);
    for (size_t i = 0; i < ARRAY_SIZE(tops); i++)
        if (path_covers(tops[i], path))
            return true;
    return false;
}

static bool is_restricted_alike(const user_rules *rules, const struct user_rule *grant,
                                const struct file_rule *restriction)
{
    VECTOR_FOR_EACH (other, rules) {
        const struct path_pattern *pattern = &other->rule->pattern;
        if ((other->rule->effects & (restriction->effects | FILE_DENY)) &&
            path_covers(other->target.path, grant->target.path) &&
            (!pattern->name ||
             (pattern->any_depth && !strcmp(pattern->name, restriction->pattern.name))))
            return true;
    }
    return false;
}

static bool leaves_open(struct policy_builder *builder, const user_rules *rules,
                        const struct user_rule *grant, const struct file_rule *restriction)
{
    const char *path = grant->target.path;
    const char *entries = grant->rule->pattern.name;
    bool is_directory =
        grant->target.mode ? S_ISDIR(grant->target.mode) : !strchr(path_name(path), '.');
    uint32_t taken = restriction->effects & FILE_DENY ? FILE_READ : FILE_WRITE;
    if (!(grant->rule->effects & taken) || !is_directory ||
        (entries && strcmp(entries, "*") != 0) || path_covers(builder->policy.workspace, path) ||
        is_restricted_alike(rules, grant, restriction))
        return false;
    return !is_for_tools(builder, path) || has_matching_entry(path, restriction->pattern.name);
}

/* The grant's path as written if it means the same at `origin`, and otherwise its resolved path. */
static char *spell_grant(struct policy_builder *builder, const struct user_rule *grant,
                         const char *origin)
{
    const char *text = grant->written->text;
    AUTO_RESOLVED struct resolved same = path_resolve_text(builder, origin, text);
    if (!same.path || strcmp(same.path, grant->target.path) != 0)
        text = grant->target.path;
    return xstrndup(text, strlen(text) - text_ends_with(text, "/"));
}

/* The warning for a restriction that misses a grant outside the workspace, or NULL. */
static char *describe_reach(struct policy_builder *builder, const user_rules *rules,
                            const struct user_rule *restriction)
{
    const char *origin = restriction->rule->origin.text;
    AUTO(string_list_free) string_list additions = {0};
    const struct user_rule *first = NULL;
    size_t count = 0;
    VECTOR_FOR_EACH (grant, rules) {
        if (!(grant->rule->effects & FILE_READ) || count++ >= MOST_GRANTS ||
            !leaves_open(builder, rules, grant, restriction->rule))
            continue;
        AUTO_FREE char *directory = spell_grant(builder, grant, origin);
        *VECTOR_PUSH(&additions) =
            xasprintf("%s/**/%s", directory, restriction->rule->pattern.name);
        first = first ? first : grant;
    }
    if (!first)
        return NULL;
    AUTO_FREE char *list = joined_list_format(origin, &additions);
    return xasprintf(
        "%s: **/ starts at the workspace, so this does not hold in what %s grants; add "
        "%s, or write ./**/ for the workspace alone",
        origin, first->rule->origin.text, list);
}

static void warn_of_reach(struct policy_builder *builder, const user_rules *rules)
{
    AUTO(string_list_free) string_list warnings = {0};
    size_t count = 0;
    VECTOR_FOR_EACH (each, rules) {
        bool is_wide = (each->rule->effects & FILE_RESTRICTIONS) && each->rule->pattern.any_depth &&
                       text_starts_with(each->written->text, "**/");
        char *text =
            is_wide && count++ < MOST_PATTERNS ? describe_reach(builder, rules, each) : NULL;
        if (text)
            *VECTOR_PUSH(&warnings) = text;
    }
    if (warnings.count > 1 && builder->request->skip_warnings)
        builder_warn(builder, WARN_EXEC, "%s (\"bpfsbx check\" lists %zu more)", warnings.items[0],
                     warnings.count - 1);
    else
        VECTOR_FOR_EACH (warning, &warnings)
            builder_warn(builder, WARN_EXEC, "%s", *warning);
}

void warn_of_written_paths(struct policy_builder *builder)
{
    AUTO(user_rules_free) user_rules rules = {0};
    AUTO(user_rules_free) user_rules missing = {0};
    VECTOR_FOR_EACH (written, &builder->written) {
        const struct file_rule *rule = &written->rule;
        if (!written->text || written->is_profile)
            continue;
        bool restricts = rule->effects & FILE_RESTRICTIONS;
        AUTO_FREE char *mistake = path_find_mistake(builder, rule->origin.text, rule->effects,
                                                    written->text, written->is_folded);
        if (mistake) {
            builder_warn(builder, restricts ? WARN_ALWAYS : WARN_EXEC, "%s", mistake);
            continue;
        }
        /* Each container has other files than this machine. */
        if (builder->request->is_for_containers)
            continue;
        struct resolved target = resolver_follow(&builder->resolver, rule->pattern.path);
        if (!target.mode && !restricts && !builder->request->skip_warnings)
            warn_of_missing_grant(builder, rule, target.path);
        *VECTOR_PUSH(restricts && !target.mode ? &missing : &rules) =
            (struct user_rule){written, rule, target};
    }
    warn_of_missing_restrictions(builder, &missing);
    warn_of_reach(builder, &rules);
}
