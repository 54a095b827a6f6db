/* Turns decisions about files into the paths that the command needs. */
#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/credential_path.h"
#include "base/path.h"
#include "base/text.h"
#include "learn/observations.h"
#include "learn/profiles.h"
#include "learn/yaml.h"

enum {
    MAX_EXACT_CREDENTIALS = 64
};

/* One path that a decision is about. */
struct need {
    const struct decision *decision;
    const char *path;
    enum access access;
    bool changes_name;
};

static bool is_resolved(const char *path)
{
    return path[0] == '/' && strlen(path) < PATH_MAX && !strstr(path, "//") &&
           !strstr(path, "/./") && !strstr(path, "/../") && !text_ends_with(path, "/.") &&
           !text_ends_with(path, "/..") && (!path[1] || !text_ends_with(path, "/"));
}

static bool is_beyond_rules(const struct observations *observations, const struct need *need)
{
    const char *in_proc = path_below("/proc", need->path);
    if (need->access == ACCESS_WRITE)
        return in_proc || text_set_has(&observations->log_paths, need->path);
    return in_proc && isdigit((unsigned char)*in_proc);
}

/* For a line with no remedy: the base's protection that such a path is likely to be under. */
static const char *protection_at(const char *path, const char *workspace)
{
    static const char *const names[] = {".git/hooks", ".git/config", ".mcp.json",
                                        ".claude",    ".codex",      ".cursor",
                                        ".vscode",    ".idea",       ".envrc"};
    const char *below = workspace ? path_below(workspace, path) : strstr(path, "/.git/");
    for (size_t i = 0; below && i < ARRAY_SIZE(names); i++)
        if (path_covers(names[i], below + !workspace))
            return names[i];
    return NULL;
}

static bool is_start_up_file(const char *below_home)
{
    static const char *const names[] = {
        ".bashrc",         ".bash_profile", ".bash_login", ".bash_logout", ".profile",
        ".zshrc",          ".zshenv",       ".zprofile",   ".config/fish", ".config/autostart",
        ".config/systemd", ".gitconfig",    ".config/git", ".local/bin",   "bin",
    };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (path_covers(names[i], below_home))
            return true;
    return false;
}

/*
 * Returns a deny pattern for the credential. Where the path holds a '*' or invalid UTF-8, or with
 * by_glob, the pattern matches more than this path.
 */
static char *credential_pattern(const char *path, struct credential_match match, bool by_glob)
{
    AUTO_FREE char *root = xstrndup(path, match.length);
    size_t literal = yaml_literal_length(root);
    const char *name = path_name(root);
    if (!by_glob && !root[literal])
        return TAKE_PTR(root);
    bool in_directory = root + literal < name;
    root[literal] = '\0';
    *strrchr(root, '/') = '\0';
    return xasprintf("%s/%s%s", root, in_directory ? "**/" : "", match.glob);
}

void observations_deny_credential(struct observations *observations, const char *path,
                                  struct credential_match match)
{
    AUTO_FREE char *pattern =
        credential_pattern(path, match, observations->denies.texts.count >= MAX_EXACT_CREDENTIALS);
    text_set_add(&observations->denies, pattern);
}

static void add_credential(struct observations *observations, const struct need *need,
                           struct credential_match match)
{
    struct text_set *seen = &observations->credentials[need->access];
    if (text_set_has(seen, need->path))
        return;
    bool are_many = seen->texts.count >= MAX_EXACT_CREDENTIALS;
    AUTO_FREE char *pattern = credential_pattern(need->path, match, are_many);
    bool is_exact = !are_many && !need->path[yaml_literal_length(need->path)];
    text_set_add(seen, is_exact ? need->path : pattern);
    observations_deny_credential(observations, need->path, match);
}

static bool may_fold(const void *context, const char *directory)
{
    const struct observations *observations = context;
    return !places_forbids_folding(&observations->places, directory);
}

static void add_grant(struct observations *observations, const struct need *need)
{
    AUTO_FREE char *path = xstrdup(need->path);
    size_t literal = yaml_literal_length(path);
    bool is_spelled = !path[literal];
    if (!is_spelled)
        *(char *)memrchr(path, '/', literal) = '\0';
    if (!is_spelled && (!*path || !may_fold(observations, path)))
        observations_leave_out(observations, need->decision,
                               "a policy cannot spell this name, and its directory holds too much");
    else if (!places_is_too_broad(&observations->places, path))
        path_set_add(&observations->grants[need->access], path, need->changes_name && is_spelled,
                     (struct fold_rule){FOLD_THRESHOLD, may_fold, observations});
    else if (need->decision->op != OP_CREATE) /* A directory such as ~/.cache is made only once. */
        observations_leave_out(observations, need->decision,
                               "a grant would open all that lies in it");
}

/* Returns whether a profile or a warning took the place of a grant. */
static bool add_in_home(struct observations *observations, const struct need *need,
                        const char *below_home)
{
    struct profile_fit fit = profile_for_path(below_home, need->access == ACCESS_WRITE);
    /* A host scope cannot set the variables that move a cache. */
    if (fit.name && !observations->has_host_scope) {
        text_set_add(&observations->profiles, fit.name);
        observations->used_private_cache |= fit.is_cache;
        return true;
    }
    if (need->access == ACCESS_READ || !is_start_up_file(below_home))
        return false;
    text_set_add(&observations->start_up_files, need->path);
    return true;
}

static void add_need(struct observations *observations, const struct need *need)
{
    if (!is_resolved(need->path)) {
        observations_leave_out(observations, need->decision, "the log does not hold a whole path");
        return;
    }
    if (is_beyond_rules(observations, need)) {
        observations_leave_out(observations, need->decision, NULL);
        return;
    }
    const char *below_home = places_below_home(&observations->places, need->path);
    if (below_home && add_in_home(observations, need, below_home))
        return;
    struct credential_match match = credential_path_match(need->path);
    if (match.length)
        add_credential(observations, need, match);
    else
        add_grant(observations, need);
}

/*
 * Whether the base policy already allows this path. The other end of a rename or link, if it is in
 * a temporary directory, is taken to be the task's own file.
 */
static bool base_allows(const struct observations *observations, const struct decision *decision,
                        const char *path, const char *workspace)
{
    if (workspace && path_covers(workspace, path))
        return true;
    return path == decision->other && places_is_temporary(path) &&
           !places_below_home(&observations->places, path);
}

void observations_add_file(struct observations *observations, const struct decision *decision,
                           const char *workspace)
{
    const char *profile = decision->verdict == VERDICT_ALLOW
                              ? profile_of_rule(decision->rule)
                              : profile_for_shared_path(decision->target);
    if (profile && !observations->has_host_scope) {
        text_set_add(&observations->profiles, profile);
        return;
    }
    struct need need = {
        .decision = decision,
        .access = decision->op == OP_READ || decision->op == OP_EXEC ? ACCESS_READ : ACCESS_WRITE,
        .changes_name = decision->op >= OP_CREATE && decision->op <= OP_LINK,
    };
    bool is_explained = decision->verdict == VERDICT_ALLOW;
    const char *ends[] = {decision->target, decision->other};
    for (size_t i = 0; i < ARRAY_SIZE(ends) && (need.path = ends[i]); i++) {
        bool may_be_protected =
            need.access == ACCESS_WRITE && !decision->remedy && decision->verdict != VERDICT_ALLOW;
        const char *protection = may_be_protected ? protection_at(need.path, workspace) : NULL;
        if (protection)
            text_set_add(&observations->protections, protection);
        else if (base_allows(observations, decision, need.path, workspace))
            continue;
        else
            add_need(observations, &need);
        is_explained = true;
    }
    if (!is_explained)
        observations_leave_out(observations, decision,
                               "it is in the workspace, so a grant adds nothing");
}
