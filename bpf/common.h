/*
 * What every program uses: the shared maps, the policies that apply to a task, and reporting. Each
 * such policy is a layer: first the task's container or its sandboxes, innermost first, and then
 * its scopes.
 */
#pragma once

#include <linux/errno.h>
#include <stdbool.h>
#include <stddef.h>

#include "bpf/maps.h"
#include "bpf/read.h"
#include "bpf/unconfined.h"
#include "vmlinux/constants.h"

#include <bpf/bpf_tracing.h>

/* Each is a map of one entry, which a program reaches with no look-up. */
extern struct globals globals;
/* 0 while there are no scopes. Its form never changes, so any later build can switch it off. */
extern volatile __u32 generation;

/*
 * Finding a task's scopes is a third of all that the verifier reads, and most machines have none.
 * So the programs are also built with LACKS_SCOPES, which does what the others do while
 * `generation` is 0. The loader replaces them before it becomes anything else.
 */
#ifdef LACKS_SCOPES
#define HAS_SCOPES 0
#else
#define HAS_SCOPES 1
#endif

static __always_inline __u32 current_generation(void)
{
    return HAS_SCOPES ? generation : 0;
}

/* The current generation of the host configuration, and the previous or next one. */
DEFINE_MAP(hosts, BPF_MAP_TYPE_ARRAY, __u32, struct host, 2, 0);
DEFINE_MAP(slots, BPF_MAP_TYPE_ARRAY, __u32, struct slot, MAX_SLOTS, 0);
DEFINE_MAP(plans, BPF_MAP_TYPE_HASH, __u64, struct plan, 3 * MAX_SLOTS, BPF_F_NO_PREALLOC);
DEFINE_TABLE(nodes, struct node_key, struct node, NODE_ROOM);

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

/*
 * For a loop that is seldom run or has few rounds. The verifier copies the whole program to inline
 * a bpf_loop, which it does only if it can see that the flags are 0.
 */
#define RARE_LOOP(rounds, step, context) bpf_loop(rounds, step, context, address_of(NULL))

/* The verifier must see that a hook returns 0 or an errno. The compiler would drop a test in C. */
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

/* The same for a bpf_loop callback, which must return 0 or 1. */
static __always_inline long stop_if(int condition)
{
    barrier_var(condition);
    return condition != 0;
}

static __always_inline const struct node *find_node(const struct plan *plan, __u32 kind,
                                                    __u32 parent, __u64 name)
{
    struct node_key key = {{WHOLE_KEY(sizeof(key)), plan->serial}, name, parent, kind};
    return bpf_map_lookup_elem(&nodes, &key);
}

static __always_inline struct list_key list_key_of(const struct plan *plan, __u32 index)
{
    return (struct list_key){{WHOLE_KEY(sizeof(struct list_key)), plan->serial}, index};
}

static __always_inline bool is_confined(const struct principal *who)
{
    return who->sandbox || who->scopes;
}

static __always_inline const struct host *host_of(__u32 number)
{
    return LOOK_UP(hosts, number & 1);
}

/* Whether the daemon holds the plan, and no launcher has started its tasks. */
static __always_inline bool is_daemons(const struct plan *plan)
{
    return plan->scope || is_container(plan->id);
}

/* Adds a task's scopes and container. These three functions are in scopes.bpf.c. */
int add_marked_layers(struct principal *who, __u64 task);
int find_gateway_scopes(struct principal *who);
/* Updates a stored principal to the current generation. Returns whether it is still confined. */
int principal_renew(struct principal *who);

/* Takes the task's cgroup in `sandbox`. Returns whether the task is confined. */
int identify_current(struct principal *who);

static __always_inline bool is_in_sandbox(void)
{
    return bpf_get_current_ancestor_cgroup_id((int)globals.root_level) == globals.root_cgroup;
}

/* Fills in the current task's principal, if it is confined. Any other pays only for this test. */
static __always_inline bool find_current(struct principal *who)
{
    __u32 number = current_generation();
    if (number ? is_known_unconfined(number) : !is_in_sandbox())
        return false;
    *who = (struct principal){.sandbox = bpf_get_current_cgroup_id()};
    return !number || identify_current(who);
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

static __always_inline __u64 mount_of(__u64 vfsmount)
{
    return vfsmount - bpf_core_field_offset(struct mount, mnt);
}

static __always_inline __u64 cgroup_of_task(__u64 task)
{
    return READ(struct css_set, READ(struct task_struct, task, cgroups), dfl_cgrp);
}

static __always_inline __u64 id_of_cgroup(__u64 cgroup)
{
    return READ(struct kernfs_node, READ(struct cgroup, cgroup, kn), id);
}

/* The root is at level 0. The level must not be deeper than the cgroup's own. */
static __always_inline __u64 ancestor_of_cgroup(__u64 cgroup, __u32 level)
{
    return first_word((__u64 *)(cgroup + bpf_core_field_offset(struct cgroup, ancestors)) + level);
}

/* Only for plan_contains: `sandbox` may be the id of a cgroup that is not a sandbox. */
static __always_inline struct principal principal_of_task(__u64 task)
{
    struct principal who = {.sandbox = id_of_cgroup(cgroup_of_task(task)),
                            .generation = current_generation()};
    if (who.generation)
        add_marked_layers(&who, task);
    return who;
}

/* Takes the next layer out of `rest`. Returns NULL if its plan is gone; the caller must deny. */
static __always_inline struct plan *take_layer(struct principal *rest)
{
    __u64 key = rest->sandbox;
    if (!key) {
        __u32 bit = rest->scopes & -rest->scopes;
        rest->scopes ^= bit;
        return HAS_SCOPES ? LOOK_UP(plans, SCOPE_KEY(rest->generation, bit)) : NULL;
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
 * Defines name(rest, request), which calls check(plan, request) for each layer and returns the
 * first result that is not 0. The layers that it did not reach stay in `rest`.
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
        RARE_LOOP(MAX_LAYERS, name##_step, &loop);                                                 \
        *rest = loop.rest;                                                                         \
        return loop.result;                                                                        \
    }

/* Whether the plan is one of the layers of `who`. */
int plan_contains(const struct plan *plan, const struct principal *who);
/* Whether any of its layers is not in audit mode. */
int principal_is_enforced(const struct principal *who);
/* Sends the event if the plan logs it. Returns `error`, or 0 in audit mode. */
int log_and_enforce(const struct plan *plan, struct event *event, int error);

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

struct ancestry {
    __u64 task; /* 0 once the search has failed */
    __u64 launcher;
};

static long climb_to_reaper(__u32 index, struct ancestry *search)
{
    __u64 parent = READ(struct task_struct, search->task, real_parent);
    if (READ(struct task_struct, parent, real_parent) == search->launcher)
        return 1;
    search->task = parent == search->task ? 0 : parent;
    return stop_if(!search->task);
}

static __always_inline __u32 find_reaper(const struct slot *slot)
{
    enum {
        MAX_ANCESTORS = 1024
    };
    /* A reload's plan does not know the launcher. */
    const struct plan *first = bpf_map_lookup_elem(&plans, &slot->cgroup);
    if (!first)
        return 0;
    struct ancestry search = {bpf_get_current_task(), first->launcher};
    RARE_LOOP(MAX_ANCESTORS, climb_to_reaper, &search);
    return (__u32)READ(struct task_struct, search.task, tgid);
}

/* If the ring is full, the event is dropped and counted. That never changes a verdict. */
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
    event->reaper = plan->flags & PLAN_STAYS && event->pid ? find_reaper(slot) : 0;
    void *ring = bpf_map_lookup_elem(&rings, &index);
    if (!ring || bpf_ringbuf_output(ring, event, size, 0))
        __sync_fetch_and_add(&slot->lost, 1);
}
