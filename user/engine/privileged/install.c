#include "engine/privileged/install.h"

#include <stddef.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"

_Static_assert((int)TABLE_NODES == (int)MAP_NODES && (int)TABLE_PATTERNS == (int)MAP_PATTERNS &&
                   (int)TABLE_PREFIXES == (int)MAP_PREFIXES &&
                   (int)TABLE_NET_RULES == (int)MAP_NET_RULES,
               "a table's number is its map's");

enum {
    MEMORY_RETRIES = 200,
    MEMORY_PAUSE_US = 5000,
    PURGE_WALKS = 2,
    SEED_TRIES = 100000,
    VISIT_BATCH = 512,
};

static bool index_anchors(struct plan *head, size_t count, uint32_t seed)
{
    memset(head->anchor_index, 0, sizeof(head->anchor_index));
    head->anchor_seed = seed;
    for (size_t i = 0; i < count; i++) {
        __u8 *first = &head->anchor_index[anchor_hash((__u32)head->anchors[i].inode, seed)];
        if (*first && head->anchors[*first - 1].inode != head->anchors[i].inode)
            return false;
        if (!*first)
            *first = (__u8)(i + 1);
    }
    return true;
}

/* Two anchors with one inode share one index entry, so the first gets the tighter restriction. */
static void merge_aliases(struct plan *head, size_t last)
{
    const struct anchor *alias = &head->anchors[last];
    for (struct anchor *first = head->anchors; first < alias; first++) {
        if (first->inode == alias->inode && alias->restricts > first->restricts) {
            first->restricts = alias->restricts;
            first->rule = alias->rule;
            first->fast_path = 0;
        }
    }
}

static int bind_objects(const struct loaded_programs *programs, struct compiled_plan *plan)
{
    struct plan *head = &plan->head;
    struct object_identity object;
    /* The launcher wrote these fields, and a kernel address must come only from the kernel. */
    memset(head->inherited, 0, sizeof(head->inherited));
    memset(head->inherited_rights, 0, sizeof(head->inherited_rights));
    memset(head->anchors + plan->anchor_count, 0,
           (MAX_ANCHORS - plan->anchor_count) * sizeof(*head->anchors));
    for (size_t i = 0; i < plan->anchor_count; i++) {
        int result = programs_identify(programs, plan->anchor_fds[i], &object);
        if (result < 0)
            return result;
        head->anchors[i].inode = object.inode;
        head->anchors[i].mount = object.mount;
        head->anchors[i].index = (__u8)i;
        merge_aliases(head, i);
    }
    for (uint64_t try = 1; try < SEED_TRIES; try++)
        if (index_anchors(head, plan->anchor_count, (uint32_t)name_hash_step(try, 0) | 1))
            return 0;
    return -ERANGE;
}

/* The kernel allocates map entries without sleeping, so a shortage may be only for a moment. */
static bool worth_retrying(int result, int *retries)
{
    if (result != -ENOMEM || (*retries)++ == MEMORY_RETRIES)
        return false;
    usleep(MEMORY_PAUSE_US);
    return true;
}

static int write_entries(int map, const struct table_shape *shape, const struct table *table)
{
    int retries = 0;
    for (size_t done = 0; done < table->count;) {
        __u32 count = (__u32)(table->count - done);
        int result = map_update_batch(map, (char *)table->keys + done * shape->key_size,
                                      (char *)table->values + done * shape->value_size, &count);
        if (result < 0 && !worth_retrying(result, &retries))
            return result;
        done += count;
    }
    return 0;
}

static void delete_entries(int map, const struct table_shape *shape, const struct table *table)
{
    /* BPF_MAP_DELETE_BATCH stops at a missing key, so the loop steps over that key. */
    for (size_t done = 0; done < table->count; done++) {
        __u32 count = (__u32)(table->count - done);
        (void)map_delete_batch(map, (char *)table->keys + done * shape->key_size, &count);
        done += count;
    }
}

/* A key that ended before its plan's serial would match the look-ups of other plans. */
static bool make_keys_own(struct compiled_plan *plan)
{
    for (size_t kind = 0; kind < TABLE_COUNT; kind++) {
        size_t size = table_shapes[kind].key_size;
        for (size_t i = 0; i < plan->tables[kind].count; i++) {
            struct key_head *key = (void *)((char *)plan->tables[kind].keys + i * size);
            key->plan = plan->head.serial;
            if (kind != TABLE_PREFIXES)
                key->bits = WHOLE_KEY(size);
            else if (key->bits < WHOLE_KEY(offsetof(struct prefix_key, address)))
                return false;
        }
    }
    return true;
}

int plan_install(const struct loaded_programs *programs, struct compiled_plan *plan,
                 struct error *error)
{
    if (!make_keys_own(plan))
        return error_set(error, EPROTO, "the plan has an address rule that is not its own");
    int result = bind_objects(programs, plan);
    for (size_t kind = 0; result == 0 && kind < TABLE_COUNT; kind++)
        result = write_entries(programs->maps[kind], &table_shapes[kind], &plan->tables[kind]);
    /* The head goes last: hooks find a plan by its head, so they never see half of one. */
    struct table_shape head_shape = {.key_size = sizeof(plan->head.key),
                                     .value_size = sizeof(plan->head)};
    struct table head = {.keys = &plan->head.key, .values = &plan->head, .count = 1};
    if (result == 0)
        result = write_entries(programs->maps[MAP_PLANS], &head_shape, &head);
    if (result == 0)
        return 0;

    plan_uninstall(programs, plan);
    if (result == -E2BIG || result == -ENOSPC)
        return error_set(error, ENOSPC, "the kernel's tables are full; end some sandboxes");
    return error_set(error, -result, "cannot give the policy to the kernel: %s", strerror(-result));
}

void plan_uninstall(const struct loaded_programs *programs, const struct compiled_plan *plan)
{
    plan_forget(programs, plan->head.key);
    for (size_t kind = 0; kind < TABLE_COUNT; kind++)
        delete_entries(programs->maps[kind], &table_shapes[kind], &plan->tables[kind]);
}

void map_visit(int map, size_t key_size, size_t value_size, map_visitor *visit, void *context)
{
    AUTO_FREE char *keys = xcalloc(VISIT_BATCH, key_size);
    AUTO_FREE char *values = xcalloc(VISIT_BATCH, value_size);
    /* A bucket's number for a hash, and a key for a trie. */
    AUTO_FREE char *position = xcalloc(1, key_size + sizeof(__u64));
    for (void *from = NULL;; from = position) {
        __u32 count = VISIT_BATCH;
        int result = map_lookup_batch(map, from, position, keys, values, &count);
        for (size_t i = 0; (result == 0 || result == -ENOENT) && i < count; i++)
            visit(context, keys + i * key_size, values + i * value_size);
        if (result < 0)
            return;
    }
}

struct purge {
    struct compiled_plan *found;
    enum plan_table kind;
    serial_test *is_dead;
    const void *context;
};

static void collect_key(void *context, const void *key, const void *value)
{
    (void)value;
    const struct purge *purge = context;
    if (purge->is_dead(purge->context, ((const struct key_head *)key)->plan))
        table_add(purge->found, purge->kind, key);
}

static void purge_table(int map, enum plan_table kind, serial_test *is_dead, const void *context)
{
    AUTO(plan_free) struct compiled_plan *found = plan_new();
    const struct table_shape *shape = &table_shapes[kind];
    map_visit(map, shape->key_size, shape->value_size, collect_key,
              &(struct purge){found, kind, is_dead, context});
    delete_entries(map, shape, &found->tables[kind]);
}

void plan_purge(const struct loaded_programs *programs, serial_test *is_dead, const void *context)
{
    /* A walk can miss a whole branch of a trie at the moment when another process changes it. */
    for (int walk = 0; walk < PURGE_WALKS; walk++)
        for (enum plan_table kind = 0; kind < TABLE_COUNT; kind++)
            purge_table(programs->maps[kind], kind, is_dead, context);
}

void plan_forget(const struct loaded_programs *programs, uint64_t key)
{
    (void)map_delete(programs->maps[MAP_PLANS], &key);
}

/* Updating a map of maps waits for an RCU grace period, by when every running hook has ended. */
void plan_wait_for_readers(void)
{
    AUTO_CLOSE int inner = map_create_single(-1);
    AUTO_CLOSE int outer = map_create_single(inner);
    if (map_update(outer, &(__u32){0}, &inner, BPF_ANY) < 0)
        sleep(1);
}
