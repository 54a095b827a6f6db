#include "engine/bpf/plan.h"

#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "engine/bpf/compile.h"

_Static_assert((int)TABLE_COUNT == (int)PLAN_TABLES, "the kernel counts every table");

const struct table_shape table_shapes[TABLE_COUNT] = {
    [TABLE_NODES] = {sizeof(struct node_key), sizeof(struct node), offsetof(struct node_key, plan),
                     100000, NODE_ROOM},
    [TABLE_PATTERNS] = {sizeof(struct list_key), sizeof(struct pattern),
                        offsetof(struct list_key, plan), 12000, PATTERN_ROOM},
    [TABLE_PREFIXES] = {sizeof(struct prefix_key), sizeof(__u32), offsetof(struct prefix_key, plan),
                        24000, ADDRESS_ROOM},
    [TABLE_NET_RULES] = {sizeof(struct list_key), sizeof(struct net_rule),
                         offsetof(struct list_key, plan), 24000, ADDRESS_ROOM},
};

void *table_add(struct compiled_plan *plan, enum plan_table table, const void *key)
{
    struct table *entries = &plan->tables[table];
    const struct table_shape *shape = &table_shapes[table];
    size_t key_capacity = entries->capacity;
    entries->keys = vector_make_room(entries->keys, entries->count, &key_capacity, shape->key_size);
    entries->values =
        vector_make_room(entries->values, entries->count, &entries->capacity, shape->value_size);
    memcpy((char *)entries->keys + entries->count * shape->key_size, key, shape->key_size);
    return (char *)entries->values + entries->count++ * shape->value_size;
}

struct compiled_plan *plan_new(void)
{
    return xcalloc(1, sizeof(struct compiled_plan));
}

void plan_free(struct compiled_plan **plan)
{
    if (!*plan)
        return;
    for (size_t table = 0; table < TABLE_COUNT; table++) {
        free((*plan)->tables[table].keys);
        free((*plan)->tables[table].values);
    }
    for (size_t i = 0; i < (*plan)->anchor_count; i++)
        close_fd(&(*plan)->anchor_fds[i]);
    for (size_t i = 0; i < (*plan)->inherited_count; i++)
        close_fd(&(*plan)->inherited_fds[i]);
    free(TAKE_PTR(*plan));
}

static void add_inherited(struct compiled_plan *plan, const struct inherited_fds *fds)
{
    _Static_assert(ARRAY_SIZE(fds->items) <= MAX_INHERITED, "a plan has room for each");
    for (size_t i = 0; i < fds->count; i++) {
        int fd = fds->items[i];
        int flags = fcntl(fd, F_GETFL);
        struct stat status;
        if (flags < 0 || flags & O_PATH || fstat(fd, &status) < 0 || S_ISSOCK(status.st_mode))
            continue;
        AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
        int mode = flags & O_ACCMODE;
        /* O_PATH holds the inode without keeping a pipe open. */
        if ((plan->inherited_fds[plan->inherited_count] = open(path, O_PATH | O_CLOEXEC)) < 0)
            continue;
        plan->head.inherited_rights[plan->inherited_count++] =
            (mode == O_RDONLY || mode == O_RDWR ? RIGHT_READ : 0) |
            (mode == O_WRONLY || mode == O_RDWR ? RIGHT_WRITE : 0);
    }
}

static void add_abstract_sockets(struct name_tree *tree, const struct policy *policy)
{
    VECTOR_FOR_EACH (rule, &policy->abstract_sockets) {
        uint64_t name = tree_hash(tree, rule->name, strlen(rule->name));
        tree_node(tree, NODE_ABSTRACT, 0, name)->effects |=
            rule->deny ? EFFECT_DENY : EFFECT_CONNECT;
    }
}

static int add_names(struct compiled_plan *plan, const struct policy *policy, struct error *error)
{
    struct name_tree tree = {.plan = plan};
    AUTO(string_list_free) string_list anchor_paths = {0};
    compile_file_rules(&tree, policy);
    int result = compile_anchors(&tree, policy, &anchor_paths, error);
    if (result == 0) {
        compile_deep_patterns(&tree);
        compile_anchor_nodes(&tree, policy, &anchor_paths);
        compile_filters(&tree, policy, &anchor_paths);
        add_abstract_sockets(&tree, policy);
    }
    free(tree.index);
    return result;
}

static int fill(struct compiled_plan *plan, const struct plan_options *options,
                struct plan_size *size, struct error *error)
{
    struct plan *head = &plan->head;
    /* A secret seed, so that no task can choose a name with a rule's hash. */
    if (getrandom(&head->name_seed, sizeof(head->name_seed), GRND_INSECURE) < 0)
        return error_errno(error, "cannot get random bytes");
    head->flags = (options->audit ? PLAN_AUDIT : 0) |
                  (options->log_allowed ? PLAN_LOG_ALLOWED : 0) |
                  (options->policy->allow_linked_writes ? PLAN_LINKED_WRITES : 0);
    if (options->fds && !options->network_only)
        add_inherited(plan, options->fds);
    int result = options->network_only ? 0 : add_names(plan, options->policy, error);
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
