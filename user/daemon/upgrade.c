#include "daemon/upgrade.h"

#include <string.h>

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
        if (strcmp(*id, pins_id()) != 0)
            string_list_add(&others, *id);
    return others;
}

struct copy {
    int to;
    int result; /* the last failure, or 0 */
};

static void copy_entry(void *context, const void *key, const void *value)
{
    struct copy *copy = context;
    int result = map_update(copy->to, key, value, BPF_NOEXIST);
    if (result < 0 && result != -EEXIST)
        copy->result = result;
}

/* What scopes and containers made in /tmp stays theirs. It is counted against no slot from now on.
 */
static void copy_record(void *context, const void *key, const void *value)
{
    struct owned record = *(const struct owned *)value;
    record.serial = UINT32_MAX;
    if ((!record.owner.sandbox || is_container(record.owner.sandbox)) && record.kind == OWNED_INODE)
        copy_entry(context, key, &record);
}

/* Only a value's size shows that its meaning has changed, so a change of meaning must change it. */
static int copy_map(const char *build, const char *name, size_t key_size, size_t value_size,
                    map_visitor *visit)
{
    AUTO_CLOSE int from = programs_open_map(build, name);
    AUTO_CLOSE int to = programs_open_map(pins_id(), name);
    if (from < 0 || to < 0)
        return from < 0 ? from : to;
    if (map_value_size(from) != value_size)
        return -EPROTO;
    struct copy copy = {.to = to};
    map_visit(from, key_size, value_size, visit, &copy);
    return copy.result;
}

static int take_over(const char *build, struct host *table, struct error *error)
{
    __u32 own_number = table->generation;
    int result = generation_read(build, table, error);
    if (result == 0 &&
        (result = copy_map(build, "marks", sizeof(__u64), sizeof(struct mark), copy_entry)) < 0)
        error_format(error, "cannot copy the marks of build %s: %s", build, strerror(-result));
    if (result < 0)
        return error_set(error, -result,
                         "%s. Its scopes stay in force; 'bpfsbx unload --force' lifts them",
                         error->text);
    /* A record that is lost only takes a file away from its task. */
    (void)copy_map(build, "owned", sizeof(struct owned_key), sizeof(struct owned), copy_record);
    if (table->generation < own_number)
        table->generation = own_number;
    return 0;
}

int upgrade_inherit(struct host *out, struct error *error)
{
    int result = generation_read(pins_id(), out, error);
    if (result < 0 || out->active)
        return result;
    struct error ignored;
    AUTO_CLOSE int cgroup_tree = cgroup_tree_open(&ignored);
    AUTO(string_list_free) string_list others = other_builds(cgroup_tree);
    VECTOR_FOR_EACH (id, &others) {
        __u32 number = 0;
        /* A build that has left only its cgroup, or part of its pins, lacks the map. */
        if ((result = generation_number(*id, &number, error)) < 0 && result != -ENOENT)
            return result;
        if (number)
            return take_over(*id, out, error);
    }
    return 0;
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
