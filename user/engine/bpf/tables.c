#include "engine/bpf/tables.h"

#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"

_Static_assert((int)TABLE_COUNT == (int)PLAN_TABLES, "the kernel counts every table");

const struct table_shape table_shapes[TABLE_COUNT] = {
    [TABLE_NODES] = {sizeof(struct node_key), sizeof(struct node), 100000, NODE_ROOM},
    [TABLE_PATTERNS] = {sizeof(struct list_key), sizeof(struct pattern), 12000, PATTERN_ROOM},
    [TABLE_PREFIXES] = {sizeof(struct prefix_key), sizeof(__u32), 24000, ADDRESS_ROOM},
    [TABLE_NET_RULES] = {sizeof(struct list_key), sizeof(struct net_rule), 24000, ADDRESS_ROOM},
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
    free(TAKE_PTR(*plan));
}

void inherited_files_close(struct inherited_files *files)
{
    while (files->count)
        close_fd(&files->fds[--files->count]);
}
