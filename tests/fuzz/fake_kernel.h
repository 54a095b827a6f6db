/*
 * For fuzz_helper.c alone. It stands in for programs.c, bpf_call.c, cgroup.c, ring.c, clean_up.c
 * and admit.c, which the linker then leaves out. Nothing reaches the real kernel's maps or cgroups.
 */
#pragma once

#include <assert.h>
#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "engine/privileged/bpf_call.h"
#include "engine/privileged/clean_up.h"
#include "engine/privileged/resources.h"
#include "helper/admit.h"
#include "helper/limits.h"

enum {
    OWN_SLOT = 3,
    OWN_CGROUP = 77,
    FIRST_SERIAL = 500,
    FIRST_INODE = 0x10000,
    FIRST_MAP = 1000,
    LONGEST_KEY = 32,
    MOST_HELD = 256,
};

struct entry {
    int map;
    uint8_t key[LONGEST_KEY];
};

static struct fake_kernel {
    uint8_t writes_left; /* the write that finds 1 here fails; 0 is never */
    bool is_claimed;
    __u32 serial;
    __u32 reserved[PLAN_TABLES];
    struct entry entries[MOST_HELD];
    size_t entry_count;
} kernel;

static size_t key_size_of(int map)
{
    return map == MAP_PLANS ? sizeof(__u64) : table_shapes[map].key_size;
}

static struct entry *find_entry(int map, const void *key)
{
    for (struct entry *entry = kernel.entries; entry < kernel.entries + kernel.entry_count; entry++)
        if (entry->map == map && !memcmp(entry->key, key, key_size_of(map)))
            return entry;
    return NULL;
}

static void check_head(const struct plan *head)
{
    assert(head->id == OWN_CGROUP && head->slot == OWN_SLOT && head->serial == kernel.serial);
    assert(!head->outer && !head->replacement && !head->launcher && !head->scope && !head->born);
    assert(!(head->flags & (PLAN_ABANDONED | PLAN_LOOSE)));
    /* The kernel follows these addresses, so each must be one that it gave. */
    for (size_t i = 0; i < MAX_ANCHORS; i++)
        assert(!head->anchors[i].inode || (head->anchors[i].inode >> 16 == FIRST_INODE >> 16 &&
                                           head->anchors[i].mount == FIRST_INODE));
    for (size_t i = 0; i < ARRAY_SIZE(head->anchor_index); i++)
        assert(!head->anchor_index[i] || head->anchors[head->anchor_index[i] - 1].inode);
    for (size_t i = 0; i < ARRAY_SIZE(head->inherited); i++)
        assert(!head->inherited[i] || head->inherited[i] >> 16 == FIRST_INODE >> 16);
}

/* No look-up or removal for another plan may find this key. */
static void check_key(int map, const uint8_t *key)
{
    if (map == MAP_PLANS) {
        __u64 number;
        memcpy(&number, key, sizeof(number));
        assert(number == OWN_CGROUP || (number > REPLACEMENT_KEY(FIRST_SERIAL) &&
                                        number <= REPLACEMENT_KEY(kernel.serial)));
        return;
    }
    struct key_head head;
    memcpy(&head, key, sizeof(head));
    assert(head.plan >= FIRST_SERIAL && head.plan <= kernel.serial);
    /* A trie compares only the first `bits` bits, and the serial must be among them. */
    assert(head.bits >= WHOLE_KEY(sizeof(head)));
}

static int write_entry(int map, const uint8_t *key)
{
    check_key(map, key);
    if (kernel.writes_left && !--kernel.writes_left)
        return -E2BIG;
    if (!find_entry(map, key)) {
        assert(kernel.entry_count < MOST_HELD);
        kernel.entries[kernel.entry_count].map = map;
        memcpy(kernel.entries[kernel.entry_count++].key, key, key_size_of(map));
    }
    size_t held = 0;
    for (size_t i = 0; i < kernel.entry_count; i++)
        held += kernel.entries[i].map == map;
    assert(held <= (map == MAP_PLANS ? 3 : kernel.reserved[map]));
    return 0;
}

int map_update_batch(int map, const void *keys, const void *values, __u32 *count)
{
    int table = map - FIRST_MAP;
    if (table == MAP_PLANS)
        check_head(values);
    __u32 wanted = *count;
    for (*count = 0; *count < wanted; ++*count) {
        int result = write_entry(table, (const uint8_t *)keys + *count * key_size_of(table));
        if (result < 0)
            return result;
    }
    return 0;
}

int map_delete(int map, const void *key)
{
    check_key(map - FIRST_MAP, key);
    struct entry *entry = find_entry(map - FIRST_MAP, key);
    if (entry)
        *entry = kernel.entries[--kernel.entry_count];
    return entry ? 0 : -ENOENT;
}

int map_delete_batch(int map, const void *keys, __u32 *count)
{
    __u32 wanted = *count;
    for (*count = 0; *count < wanted; ++*count)
        if (map_delete(map, (const char *)keys + *count * key_size_of(map - FIRST_MAP)) < 0)
            return -ENOENT;
    return 0;
}

int programs_control(const struct loaded_programs *programs, enum control_command command,
                     struct control *arguments)
{
    (void)programs;
    assert(command == CONTROL_CLAIM ? !kernel.is_claimed : arguments->slot == OWN_SLOT);
    if (command == CONTROL_CLAIM) {
        assert(arguments->record.uid == geteuid());
        arguments->slot = OWN_SLOT;
        arguments->serial = kernel.serial = FIRST_SERIAL;
    } else if (command == CONTROL_BIND) {
        arguments->number = OWN_CGROUP;
    } else if (command == CONTROL_BEGIN_RELOAD) {
        arguments->serial = ++kernel.serial;
    } else if (command == CONTROL_REPLACE) {
        assert(find_entry(MAP_PLANS, &arguments->number));
    } else if (command == CONTROL_INHERIT) {
        assert(find_entry(MAP_PLANS, &arguments->number) && arguments->index < MAX_INHERITED);
        assert(arguments->fd == -1 || fcntl(arguments->fd, F_GETFD) == FD_CLOEXEC);
    } else if (command == CONTROL_RESERVE) {
        memcpy(kernel.reserved, arguments->usage.own, sizeof(kernel.reserved));
    }
    kernel.is_claimed = command != CONTROL_RELEASE;
    return 0;
}

int programs_open(struct loaded_programs *out, bool expects_scopes, struct error *error)
{
    (void)expects_scopes;
    (void)error;
    *out = (struct loaded_programs){.cgroup = -1, .control = -1};
    for (int map = 0; map < MAP_COUNT; map++)
        out->maps[map] = FIRST_MAP + map;
    return 0;
}

/* Some descriptors share an inode, as two paths to one directory do. */
int programs_identify(const struct loaded_programs *programs, int fd, struct object_identity *out)
{
    (void)programs;
    *out =
        (struct object_identity){.inode = FIRST_INODE + (__u64)fd % 61 * 64, .mount = FIRST_INODE};
    return fd < 0 ? -EBADF : 0;
}

/* The rest only have to succeed. */
// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* clang-format off */
int map_create_single(int inner) { return -1; }
int map_lookup_batch(int map, const void *from, void *next, void *keys, void *values, __u32 *count) { return -EINVAL; }
pid_t admit_check(int process, const struct ucred *caller, const struct caller_cgroup *caller_cgroup, bool gets_plan, struct error *error) { return getpid(); }
int admit_move(int process, pid_t pid, int cgroup, struct error *error) { return 0; }
int map_update(int map, const void *key, const void *value, __u64 flags) { return 0; }
void programs_close(struct loaded_programs *programs) {}
int programs_open_map(const char *id, const char *name) { return -ENOENT; }
int programs_read_globals(const struct loaded_programs *programs, struct globals *out) { *out = (struct globals){0}; return 0; }
int programs_read_slot(const struct loaded_programs *programs, __u32 index, struct slot *out) { *out = (struct slot){0}; return 0; }
int cgroup_make(int parent, const char *name, struct error *error) { return open("/dev/null", O_RDONLY | O_CLOEXEC); }
const char *cgroup_controller(enum cgroup_limit kind) { return "pids"; }
int cgroup_limit(int parent, int cgroup, enum cgroup_limit kind, uint64_t value, struct error *error) { return 0; }
struct limit_counts cgroup_count_limits(int cgroup) { return (struct limit_counts){0}; }
int limits_confine(int process, const struct ucred *caller, bool keeps_filters, const struct limit_values *values, struct limit_cgroup *out, struct error *error) { return 0; }
int cgroup_destroy(int parent, const char *name) { return 0; }
int ring_open(const struct loaded_programs *programs, __u32 slot, __u32 serial, struct ring *out, struct error *error) { return 0; }
bool ring_drain(struct ring *ring, event_fn *on_event, void *context) { return false; }
uint64_t ring_take_lost(const struct loaded_programs *programs, __u32 slot) { return 0; }
void ring_close(struct ring *ring) {}
void ring_discard(const struct loaded_programs *programs, __u32 slot) {}
void clean_up_slot(const struct loaded_programs *programs, __u32 index, const struct slot *slot) {}
/* clang-format on */
#pragma GCC diagnostic pop
// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)
