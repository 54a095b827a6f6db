/* What every program uses: the shared maps, the policies that bind a task, and reporting. */
#pragma once

#include <linux/errno.h>
#include <stdbool.h>
#include <stddef.h>

#include "bpf/read.h"
#include "vmlinux/constants.h"

#include <bpf/bpf_tracing.h>

/* Weak, so that the linker makes one map of each file's copy. */
#define DEFINE_MAP(name, map_type, key_type, value_type, entries, flags)                           \
    struct {                                                                                       \
        __uint(type, map_type);                                                                    \
        __uint(max_entries, entries);                                                              \
        __uint(map_flags, flags);                                                                  \
        __type(key, key_type);                                                                     \
        __type(value, value_type);                                                                 \
    } name SEC(".maps") __weak

/* Each is a map of one entry, which a program reaches with no look-up. */
extern struct globals globals;
/* 0 while there are no scopes. Its form never changes, so any later build can switch it off. */
extern volatile __u32 generation;

/* The present generation and the one before or after it. */
DEFINE_MAP(hosts, BPF_MAP_TYPE_ARRAY, __u32, struct host, 2, 0);
DEFINE_MAP(slots, BPF_MAP_TYPE_ARRAY, __u32, struct slot, MAX_SLOTS, 0);
DEFINE_MAP(plans, BPF_MAP_TYPE_HASH, __u64, struct plan, 3 * MAX_SLOTS, BPF_F_NO_PREALLOC);
DEFINE_MAP(nodes, BPF_MAP_TYPE_HASH, struct node_key, struct node, 2 * NODE_ROOM,
           BPF_F_NO_PREALLOC);

struct ring {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 65536);
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, MAX_SLOTS);
    __type(key, __u32);
    __array(values, struct ring);
} rings SEC(".maps") __weak;

/* 6.1 takes no key from memory that a global function was handed, so this copies it. */
#define LOOK_UP(map, key)                                                                          \
    ({                                                                                             \
        __typeof__(key) key_copy = (key);                                                          \
        bpf_map_lookup_elem(&(map), &key_copy);                                                    \
    })

/* The verifier must see that a hook gives 0 or an errno; the compiler would hide it. */
static __always_inline int hook_result(long result)
{
    int clamped = (int)result;
    asm("if %0 s> 0 goto +1\n"
        "if %0 s>= -4095 goto +1\n"
        "%0 = %1"
        : "+w"(clamped)
        : "i"(-EACCES));
    return clamped;
}

/* The same for the 0 or 1 that a loop's step gives, where a global function decides it. */
static __always_inline long stop_if(int condition)
{
    barrier_var(condition);
    return condition != 0;
}

static __always_inline const struct node *find_node(const struct plan *plan, __u32 kind,
                                                    __u32 parent, __u64 name)
{
    struct node_key key = {.name = name, .plan = plan->serial, .parent = parent, .kind = kind};
    return bpf_map_lookup_elem(&nodes, &key);
}

static __always_inline bool is_confined(const struct principal *who)
{
    return who->sandbox || who->scopes;
}

static __always_inline const struct host *host_of(__u32 number)
{
    return LOOK_UP(hosts, number & 1);
}

/* The scopes that bind a task. These are in scopes.bpf.c. */
int scopes_of_task(__u32 number, __u64 task);
int find_gateway_scopes(struct principal *who);
/* Brings a principal that was kept with a socket or object up to the present generation.
 * Gives whether anything still binds it. */
int principal_renew(struct principal *who);

/* Gives whether anything binds the task. Global, so the verifier follows one path out of it. */
int identify_current(struct principal *who, __u32 is_inside);

static __always_inline bool is_in_sandbox(void)
{
    return bpf_get_current_ancestor_cgroup_id((int)globals.root_level) == globals.root_cgroup;
}

/* The one question that a task outside every sandbox pays for. */
static __always_inline bool find_current(struct principal *who)
{
    bool is_inside = is_in_sandbox();
    *who = (struct principal){0};
    return (is_inside || generation) && identify_current(who, is_inside);
}

static __always_inline __u64 file_of(__s32 fd)
{
    __u64 files = READ(struct task_struct, bpf_get_current_task(), files);
    __u64 table = READ(struct files_struct, files, fdt);
    __u64 file = 0;
    if ((__u32)fd < READ(struct fdtable, table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(file), (__u64 *)READ(struct fdtable, table, fd) + fd);
    return file;
}

static __always_inline __u64 inode_of(__u64 file)
{
    __u64 dentry = READ(struct file, file, f_path.dentry);
    return READ(struct dentry, dentry, d_inode);
}

static __always_inline __u64 cgroup_of_task(__u64 task)
{
    return READ(struct css_set, READ(struct task_struct, task, cgroups), dfl_cgrp);
}

static __always_inline __u64 id_of_cgroup(__u64 cgroup)
{
    return READ(struct kernfs_node, READ(struct cgroup, cgroup, kn), id);
}

/* Only for asking whose it is: the id of a cgroup that is no sandbox just matches no plan. */
static __always_inline struct principal principal_of_task(__u64 task)
{
    __u32 number = generation;
    return (struct principal){.sandbox = id_of_cgroup(cgroup_of_task(task)),
                              .scopes = number ? (__u32)scopes_of_task(number, task) : 0,
                              .generation = number};
}

/* Takes the next policy out of `rest`, innermost first. NULL if it is gone, which must deny. */
static __always_inline struct plan *take_layer(struct principal *rest)
{
    __u64 key = rest->sandbox;
    if (!key) {
        __u32 bit = rest->scopes & -rest->scopes;
        rest->scopes ^= bit;
        return LOOK_UP(plans, SCOPE_KEY(rest->generation, bit));
    }
    struct plan *plan = bpf_map_lookup_elem(&plans, &key);
    if (!plan || plan->flags & PLAN_ABANDONED)
        return NULL;
    rest->sandbox = plan->outer;
    key = plan->replacement;
    return key ? bpf_map_lookup_elem(&plans, &key) : plan;
}

struct layer_loop {
    struct principal rest;
    void *request;
    long result;
};

enum {
    LAYER_REDIRECTED = 1,
    LAYER_MISSING = 2,
};

/*
 * Defines name(rest, request), which gives the first answer but 0 of check(plan, request), and
 * leaves in `rest` the layers that it did not ask.
 */
#define DEFINE_LAYERED(name, check)                                                                \
    static long name##_step(__u32 index, struct layer_loop *loop)                                  \
    {                                                                                              \
        struct plan *plan = take_layer(&loop->rest);                                               \
        loop->result = plan ? check(plan, loop->request) : LAYER_MISSING;                          \
        return loop->result || !is_confined(&loop->rest);                                          \
    }                                                                                              \
    static __always_inline long name(struct principal *rest, void *request)                        \
    {                                                                                              \
        struct layer_loop loop = {.rest = *rest, .request = request, .result = LAYER_MISSING};     \
        bpf_loop(MAX_LAYERS, name##_step, &loop, 0);                                               \
        *rest = loop.rest;                                                                         \
        return loop.result;                                                                        \
    }

/* Whether the plan binds `who`, directly or from further out. */
int plan_contains(const struct plan *plan, const struct principal *who);
/* Whether any of its layers does more than audit. */
int principal_is_enforced(const struct principal *who);
/* Sends a verdict if the log wants it, and gives `error`, or 0 in audit mode. */
int conclude(const struct plan *plan, struct event *event, int error);

static __always_inline bool wants_event(const struct plan *plan, int error)
{
    return error || plan->flags & PLAN_LOG_ALLOWED;
}

static __always_inline int enforced(const struct plan *plan, int error)
{
    return plan->flags & PLAN_AUDIT ? 0 : error;
}

static __always_inline void describe_current(struct event *event)
{
    event->pid = (__u32)(bpf_get_current_pid_tgid() >> 32);
    event->uid = (__u32)bpf_get_current_uid_gid();
    bpf_get_current_comm(event->comm, sizeof(event->comm));
}

/* A full ring loses the event and counts it. It never changes a verdict. */
static __always_inline void send_event(const struct plan *plan, struct event *event, __u64 size,
                                       int error)
{
    __u32 index = plan->slot;
    struct slot *slot = bpf_map_lookup_elem(&slots, &index);
    if (!slot)
        return;
    event->boot_ns = bpf_ktime_get_boot_ns();
    event->serial = slot->serial;
    event->refused = error != 0;
    event->is_audit = plan->flags & PLAN_AUDIT;
    void *ring = bpf_map_lookup_elem(&rings, &index);
    if (!ring || bpf_ringbuf_output(ring, event, size, 0))
        __sync_fetch_and_add(&slot->lost, 1);
}
