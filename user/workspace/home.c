#include "workspace/home.h"

#include <string.h>

#include "base/path.h"
#include "policy/pattern.h"
#include "policy/read/home_paths.h"
#include "workspace/writable.h"

static int keep(struct policy_builder *builder, enum kept_kind kind, const char *directory,
                struct error *error)
{
    AUTO_FREE char *root = home_kept_root(builder, kind);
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
        policy->home = home_kept_directory(builder, KEPT_HOME);
    if (policy->home_mode != HOME_FRESH && !policy->home)
        return error_set(error, ENOENT, "user %s has no home; use \"home: fresh\"",
                         builder->request->user->name);
    int result = policy->home_mode == HOME_KEPT ? keep(builder, KEPT_HOME, policy->home, error) : 0;
    return !result && builder->kept_cache ? keep(builder, KEPT_CACHE, builder->kept_cache, error)
                                          : result;
}

static bool some_grant_reaches(const struct policy *policy, const char *root)
{
    VECTOR_FOR_EACH (rule, &policy->files) {
        const struct path_pattern *pattern = &rule->pattern;
        if (!(rule->effects & FILE_READ) ||
            string_list_has(&policy->kept_directories, pattern->path))
            continue;
        if (pattern_covers(pattern, root) || path_covers(root, pattern->path) ||
            (pattern->any_depth && path_covers(pattern->path, root)))
            return true;
    }
    return false;
}

/* The next run in another workspace trusts its kept home and cache, so no grant may open them. */
static int close_kept_root(struct policy_builder *builder, enum kept_kind kind, struct error *error)
{
    struct policy *policy = &builder->policy;
    AUTO_FREE char *root = home_kept_root(builder, kind);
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

static int choose_snapshot_store(struct policy_builder *builder, struct error *error)
{
    struct policy *policy = &builder->policy;
    AUTO_FREE char *root = home_kept_root(builder, KEPT_HOME);
    if (!root)
        return error_set(error, ENOENT,
                         "a snapshot needs a home to be kept in; set XDG_STATE_HOME");
    AUTO_RESOLVED struct resolved resolved = resolver_follow(&builder->resolver, root);
    int result = writable_check_links(builder, &resolved, error);
    if (result)
        return error_set(error, -result, "cannot keep snapshots in %s: %s", root, error->text);
    if (path_covers(resolved.path, policy->workspace))
        return error_set(error, EINVAL, "the workspace lies in %s, where snapshots are kept", root);
    policy->snapshot_store = path_join(resolved.path, SNAPSHOT_FOLDER);
    return 0;
}

int home_close_kept(struct policy_builder *builder, struct error *error)
{
    builder->policy.takes_snapshot |= builder->request->takes_snapshot;
    int result = builder->policy.takes_snapshot ? choose_snapshot_store(builder, error) : 0;
    if (result == 0)
        result = close_kept_root(builder, KEPT_HOME, error);
    return result ? result : close_kept_root(builder, KEPT_CACHE, error);
}
