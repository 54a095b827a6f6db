#include "daemon/upgrade.h"

#include <string.h>

#include "base/text.h"
#include "daemon/generation.h"
#include "engine/privileged/bpf_call.h"
#include "engine/privileged/install.h"
#include "engine/privileged/pins.h"

static string_list other_builds(int cgroup_tree)
{
    AUTO(string_list_free) string_list all = {0};
    string_list others = {0};
    pins_list(cgroup_tree, &all);
    VECTOR_FOR_EACH (id, &all)
        if (!text_starts_with(*id, pins_id(KIND_BPF)))
            string_list_add(&others, *id);
    return others;
}

static void copy_entry(void *context, const void *key, const void *value)
{
    (void)map_update(*(const int *)context, key, value, BPF_NOEXIST);
}

/* What the scopes' tasks made in /tmp stays theirs. It is counted against no slot from now on. */
static void copy_record(void *context, const void *key, const void *value)
{
    struct owned record = *(const struct owned *)value;
    record.serial = UINT32_MAX;
    if (!record.owner.sandbox && record.kind == OWNED_INODE)
        copy_entry(context, key, &record);
}

/* A change to the meaning of a structure that is copied here must change its size. */
static bool copy_map(const char *build, const char *name, size_t key_size, size_t value_size,
                     map_visitor *copy)
{
    AUTO_CLOSE int from = programs_open_map(build, name);
    AUTO_CLOSE int to = programs_open_map(pins_id(KIND_BPF), name);
    if (map_value_size(from) != value_size)
        return false;
    map_visit(from, key_size, value_size, copy, &to);
    return true;
}

struct host upgrade_inherit(void)
{
    struct host own = generation_read(pins_id(KIND_BPF));
    if (own.active)
        return own;
    struct error ignored;
    AUTO_CLOSE int cgroup_tree = cgroup_tree_open(&ignored);
    AUTO(string_list_free) string_list others = other_builds(cgroup_tree);
    VECTOR_FOR_EACH (id, &others) {
        struct host table = generation_read(*id);
        if (!table.active ||
            !copy_map(*id, "marks", sizeof(__u64), sizeof(struct mark), copy_entry))
            continue;
        (void)copy_map(*id, "owned", sizeof(struct owned_key), sizeof(struct owned), copy_record);
        if (table.generation < own.generation)
            table.generation = own.generation;
        return table;
    }
    return own;
}

void upgrade_retire(void)
{
    struct error ignored;
    AUTO_CLOSE int cgroup_tree = cgroup_tree_open(&ignored);
    AUTO_CLOSE int lock = pins_lock(&ignored);
    AUTO(string_list_free) string_list others = other_builds(cgroup_tree);
    VECTOR_FOR_EACH (id, &others) {
        pins_drop_scopes(*id);
        (void)pins_remove(cgroup_tree, *id, &ignored);
    }
}
