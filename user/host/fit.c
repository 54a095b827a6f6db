#include "host/fit.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "sandbox/trial.h"

enum {
    USUAL_DEPTH = 64,
    /* For the daemon's own rules, and directories that become anchors before the real compile. */
    SPARE_NODES = 2 * MAX_ANCHORS,
};

struct need {
    struct plan_size all;   /* table entries for all of a scope's rules */
    struct plan_size fixed; /* for those that no task can influence */
};

static bool is_deep(const char *path)
{
    size_t depth = 0;
    while (depth <= USUAL_DEPTH && (path = strchr(path + 1, '/')))
        depth++;
    return depth > USUAL_DEPTH;
}

/* Protections come from the workspace's contents, and a symlink can lead a rule anywhere. */
static bool is_shaped_by_tasks(const struct policy *policy, const struct file_rule *rule)
{
    const char *path = rule->pattern.path;
    bool follows_link = rule > policy->files.items && rule[-1].effects == FILE_FIXED &&
                        !strcmp(rule[-1].origin.text, rule->origin.text);
    return rule->protection || rule->effects == FILE_FIXED || follows_link || is_deep(path) ||
           (policy->workspace && !rule->pattern.name && path_covers(policy->workspace, path));
}

static int measure(const struct host_scope *scope, struct need *out, struct error *error)
{
    const struct policy *policy = &scope->policy;
    struct policy fixed = *policy;
    memset(&fixed.files, 0, sizeof(fixed.files));
    fixed.index = (struct rule_index){0};
    VECTOR_FOR_EACH (rule, &policy->files)
        if (!is_shaped_by_tasks(policy, rule))
            *VECTOR_PUSH(&fixed.files) = *rule;
    struct trial_options trial = {.policy = policy, .audit = scope->audit};
    int result = trial_compile(&trial, &out->all, error);
    trial.policy = &fixed;
    if (result == 0 && (result = trial_compile(&trial, &out->fixed, error)) == 0)
        result = plan_check_size(&out->fixed, error);
    free(fixed.files.items);
    out->all.entries[TABLE_NODES] += SPARE_NODES;
    return result < 0 ? error_set(error, -result, "scope %s: %s", scope->name, error->text) : 0;
}

static size_t count_all(const struct host_config *config, const struct need *needs, size_t table)
{
    size_t total = 0;
    for (size_t i = 0; i < config->scopes.count; i++)
        total += needs[i].all.entries[table];
    return total;
}

/* Half of the scopes' room is for the second copy that a reload writes. */
static size_t room_for_one_copy(size_t table)
{
    return table_shapes[table].room / 2;
}

/* The scope to narrow so that the table has room, or -1. One within an equal share is spared. */
static int find_largest(const struct host_config *config, const struct need *needs, size_t table)
{
    bool is_full = count_all(config, needs, table) > room_for_one_copy(table);
    size_t most = room_for_one_copy(table) / MAX_SCOPES;
    int largest = -1;
    for (size_t i = 0; i < config->scopes.count; i++) {
        size_t all = needs[i].all.entries[table];
        size_t fixed = needs[i].fixed.entries[table];
        if (all > table_shapes[table].limit)
            return (int)i;
        if (is_full && all > fixed + most) {
            most = all - fixed;
            largest = (int)i;
        }
    }
    return largest;
}

static int fit_table(struct host_config *config, struct need *needs, size_t table,
                     struct error *error)
{
    for (int largest; (largest = find_largest(config, needs, table)) >= 0;) {
        struct host_scope *scope = &config->scopes.items[largest];
        AUTO_FREE char *cause =
            xasprintf("its rules need %zu entries in a kernel table that has no room for them; "
                      "look for many or very deep submodules and symlinks in its workspace",
                      needs[largest].all.entries[table]);
        host_scope_narrow(scope, scope->state == SCOPE_WHOLE ? SCOPE_READ_ONLY : SCOPE_CLOSED,
                          cause);
        int result = measure(scope, &needs[largest], error);
        if (result < 0)
            return result;
    }
    size_t total = count_all(config, needs, table);
    if (total > table_shapes[table].room)
        return error_set(error, E2BIG,
                         "the scopes together need %zu entries in a kernel table that gives them "
                         "%zu; fold their rules into directories and ranges",
                         total, table_shapes[table].room);
    if (total > room_for_one_copy(table))
        string_list_add(&config->warnings,
                        "the scopes have so many rules that a reload needs room which sandboxes "
                        "may have taken; fold them into directories and ranges");
    return 0;
}

int fit_load_config(const char *path, const struct host_load_options *options,
                    struct host_config *out, struct error *error)
{
    struct need needs[MAX_SCOPES] = {0};
    int result = host_config_load(path, options, out, error);
    for (size_t i = 0; result == 0 && i < out->scopes.count; i++)
        result = measure(&out->scopes.items[i], &needs[i], error);
    for (size_t table = 0; result == 0 && table < TABLE_COUNT; table++)
        result = fit_table(out, needs, table, error);
    for (size_t i = 0; result == 0 && i < out->scopes.count; i++)
        memcpy(out->scopes.items[i].entries, needs[i].all.entries, sizeof(needs[i].all.entries));
    return result;
}
