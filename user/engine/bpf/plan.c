#include "engine/bpf/plan.h"

#include <string.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "engine/bpf/compile.h"

static void add_abstract_sockets(struct name_tree *tree, const struct policy *policy)
{
    VECTOR_FOR_EACH (rule, &policy->abstract_sockets) {
        uint64_t name = tree_hash(tree, rule->name, strlen(rule->name));
        tree_node(tree, NODE_ABSTRACT, 0, name)->effects |=
            rule->deny ? EFFECT_DENY : EFFECT_CONNECT;
    }
}

static int add_names(struct compiled_plan *plan, const struct plan_options *options,
                     struct error *error)
{
    const struct policy *policy = options->policy;
    struct name_tree tree = {.plan = plan};
    AUTO(string_list_free) string_list anchor_paths = {0};
    compile_file_rules(&tree, policy);
    int result = compile_anchors(&tree, options, &anchor_paths, error);
    if (result == 0) {
        compile_deep_patterns(&tree);
        compile_anchor_nodes(&tree, policy, &anchor_paths);
        compile_filters(&tree, policy, &anchor_paths);
        add_abstract_sockets(&tree, policy);
    }
    tree_free(&tree);
    return result;
}

static int fill(struct compiled_plan *plan, const struct plan_options *options,
                struct plan_size *size, struct error *error)
{
    struct plan *head = &plan->head;
    /* A secret seed, so that no task can choose a name with a rule's hash. */
    if (getrandom(&head->name_seed, sizeof(head->name_seed), GRND_INSECURE) < 0)
        return error_errno(error, "cannot get random bytes");
    head->flags =
        (options->audit ? PLAN_AUDIT : 0) | (options->log_allowed ? PLAN_LOG_ALLOWED : 0) |
        (options->stays ? PLAN_STAYS : 0) | (options->reports_changes ? PLAN_LOG_CHANGES : 0) |
        (options->policy->allow_linked_writes ? PLAN_LINKED_WRITES : 0);
    int result = add_names(plan, options, error);
    if (result < 0)
        return result;
    compile_network(plan, options);
    for (size_t table = 0; table < TABLE_COUNT; table++)
        size->entries[table] = plan->tables[table].count;
    return 0;
}

int plan_measure(const struct plan_options *options, struct plan_size *out, struct error *error)
{
    AUTO(plan_free) struct compiled_plan *plan = plan_new();
    return fill(plan, options, out, error);
}

int plan_check_size(const struct plan_size *size, struct error *error)
{
    for (size_t table = 0; table < TABLE_COUNT; table++)
        if (size->entries[table] > table_shapes[table].limit)
            return error_set(error, E2BIG,
                             "the policy needs %zu entries in a kernel table that gives a sandbox "
                             "%zu; fold its rules into directories and ranges%s",
                             size->entries[table], table_shapes[table].limit,
                             table == TABLE_NODES ? ", and look into the workspace's .gitmodules, "
                                                    "since each submodule adds rules"
                                                  : "");
    return 0;
}

int plan_compile(const struct plan_options *options, struct compiled_plan **out,
                 struct error *error)
{
    AUTO(plan_free) struct compiled_plan *plan = plan_new();
    struct plan_size size = {0};
    int result = fill(plan, options, &size, error);
    if (result == 0 && (result = plan_check_size(&size, error)) == 0)
        *out = TAKE_PTR(plan);
    return result;
}
