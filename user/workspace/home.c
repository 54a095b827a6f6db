/* The real home, the private one, and the directories that are kept between runs. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "policy/builder.h"
#include "policy/pattern.h"

struct kept_kind {
    const char *variable;
    const char *usual; /* below the home */
};

static const struct kept_kind kept_state = {"XDG_STATE_HOME", ".local/state"};
static const struct kept_kind kept_cache = {"XDG_CACHE_HOME", ".cache"};

const char *home_directory_variable(const struct policy_builder *builder, const char *name)
{
    const struct policy_request *request = builder->request;
    bool is_users = !request->host && (request->user->is_self || request->has_users_environment);
    const char *value = is_users ? getenv(name) : NULL;
    return value && value[0] == '/' ? value : NULL;
}

static const char *home_as_given(const struct policy_builder *builder)
{
    const char *home = home_directory_variable(builder, "HOME");
    return home ? home : builder->request->user->home;
}

void home_find_real(struct policy_builder *builder)
{
    const char *home = home_as_given(builder);
    if (!home || home[0] != '/')
        return;
    AUTO_RESOLVED struct resolved resolved = resolver_follow(&builder->resolver, home);
    builder->policy.real_home = TAKE_PTR(resolved.path);
}

/* Holds one directory for each workspace. Not yet resolved; NULL if there is no place for it. */
static char *kept_root(const struct policy_builder *builder, const struct kept_kind *kind)
{
    const char *given = home_directory_variable(builder, kind->variable);
    if (given)
        return path_join(given, "bpfsbx");
    const char *home = builder->policy.real_home;
    return home ? xasprintf("%s/%s/bpfsbx", home, kind->usual) : NULL;
}

/* The workspace's last name, safe in any variable, and an FNV-1a hash of its whole path. */
static char *kept_name(const char *workspace)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (const char *at = workspace; *at; at++)
        hash = (hash ^ (unsigned char)*at) * 0x100000001b3;
    char *name = xasprintf("%.40s-%016" PRIx64, path_name(workspace), hash);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '-')
            *at = '_';
    return name;
}

static char *kept_directory(struct policy_builder *builder, const struct kept_kind *kind)
{
    AUTO_FREE char *root = kept_root(builder, kind);
    if (!root)
        return NULL;
    AUTO_RESOLVED struct resolved resolved = resolver_follow(&builder->resolver, root);
    AUTO_FREE char *name = kept_name(builder->policy.workspace);
    return path_join(resolved.path, name);
}

const char *home_kept_cache(struct policy_builder *builder)
{
    if (!builder->kept_cache)
        builder->kept_cache = kept_directory(builder, &kept_cache);
    return builder->kept_cache;
}

static int keep(struct policy_builder *builder, const struct kept_kind *kind, const char *directory,
                struct error *error)
{
    AUTO_FREE char *root = kept_root(builder, kind);
    AUTO_RESOLVED struct resolved resolved = resolver_follow(&builder->resolver, root);
    int result = writable_check_links(builder, &resolved, error);
    if (result)
        return error_set(error, -result, "cannot keep files in %s: %s", root, error->text);
    if (S_ISLNK(resolver_mode_of(&builder->resolver, resolved.path, path_name(directory))))
        return error_set(error, ELOOP, "%s is a symlink; remove it", directory);
    string_list_add(&builder->policy.kept_directories, directory);
    builder_add_base(builder, FILE_READ | FILE_WRITE, directory, NULL);
    builder_add_base(builder, FILE_FIXED, directory, NULL)->is_absolute = true;
    writable_add(builder, directory, NULL, false);
    return 0;
}

int home_add_private(struct policy_builder *builder, struct error *error)
{
    struct policy *policy = &builder->policy;
    if (builder->request->run_directory) {
        AUTO_RESOLVED struct resolved run =
            resolver_follow(&builder->resolver, builder->request->run_directory);
        builder_add_base(builder, FILE_READ | FILE_WRITE, run.path, NULL);
        policy->temp = path_join(run.path, "tmp");
        if (policy->home_mode == HOME_FRESH)
            policy->home = path_join(run.path, "home");
    }
    if (policy->home_mode == HOME_REAL && policy->real_home)
        policy->home = xstrdup(home_as_given(builder));
    if (policy->home_mode == HOME_KEPT)
        policy->home = kept_directory(builder, &kept_state);
    if (policy->home_mode != HOME_FRESH && !policy->home)
        return error_set(error, ENOENT, "user %s has no home; use \"home: fresh\"",
                         builder->request->user->name);
    int result =
        policy->home_mode == HOME_KEPT ? keep(builder, &kept_state, policy->home, error) : 0;
    return !result && builder->kept_cache ? keep(builder, &kept_cache, builder->kept_cache, error)
                                          : result;
}

static bool is_kept(const struct policy *policy, const char *path)
{
    VECTOR_FOR_EACH (directory, &policy->kept_directories)
        if (!strcmp(*directory, path))
            return true;
    return false;
}

static bool some_grant_reaches(const struct policy *policy, const char *root)
{
    VECTOR_FOR_EACH (rule, &policy->files) {
        const struct path_pattern *pattern = &rule->pattern;
        if (!(rule->effects & FILE_READ) || is_kept(policy, pattern->path))
            continue;
        if (pattern_covers(pattern, root) || path_covers(root, pattern->path) ||
            (pattern->any_depth && path_covers(pattern->path, root)))
            return true;
    }
    return false;
}

/* Other workspaces' homes and caches hold what their next run will trust. */
static int close_kept_root(struct policy_builder *builder, const struct kept_kind *kind,
                           struct error *error)
{
    struct policy *policy = &builder->policy;
    AUTO_FREE char *root = kept_root(builder, kind);
    if (!root || (!builder->written.count && !some_grant_reaches(policy, root)))
        return 0;
    AUTO_RESOLVED struct resolved resolved = resolver_follow(&builder->resolver, root);
    if ((policy->workspace && path_covers(resolved.path, policy->workspace)) ||
        !some_grant_reaches(policy, resolved.path))
        return 0;

    AUTO(file_rule_free) struct file_rule model = {.origin = origin_of_base(), .is_absolute = true};
    builder_fix_links(builder, &resolved, &model);
    struct file_rule *rule = builder_add_base(builder, FILE_DENY, resolved.path, NULL);
    rule->is_absolute = true;
    VECTOR_FOR_EACH (own, &policy->kept_directories)
        if (path_covers(resolved.path, *own))
            VECTOR_PUSH(&rule->except)->path = xstrdup(*own);
    if (rule->except.count && ++builder->except_rule_count > POLICY_MAX_EXCEPT_RULES)
        return error_set(error, E2BIG,
                         "more than %d rules have except, with the one that closes %s; merge some",
                         POLICY_MAX_EXCEPT_RULES, resolved.path);
    return 0;
}

int home_close_kept(struct policy_builder *builder, struct error *error)
{
    int result = close_kept_root(builder, &kept_state, error);
    return result ? result : close_kept_root(builder, &kept_cache, error);
}
