/*
 * The control program, which root runs with BPF_PROG_TEST_RUN to change shared state atomically.
 * The thread that claims a slot is its holder; when that thread exits, the slot is abandoned.
 */
#include "bpf/marks.h"
#include "bpf/owned.h"

/* The slot that each thread holds. */
DEFINE_MAP(holders, BPF_MAP_TYPE_HASH, __u32, __u32, MAX_SANDBOXES, 0);

static __always_inline __u64 cgroup_node_of(__s32 fd)
{
    __u64 inode = inode_of(file_of(fd));
    return READ(struct inode, inode, i_private);
}

static __always_inline int set_root(struct control *control)
{
    __u64 node = cgroup_node_of(control->fd);
    __u64 cgroup = READ(struct kernfs_node, node, priv);
    __u64 id = READ(struct kernfs_node, node, id);
    if (!id)
        return EBADF;
    globals.scratch_count = control->scratch_count;
    globals.root_level = (__u32)READ(struct cgroup, cgroup, level);
    globals.root_cgroup = id;
    return 0;
}

static __always_inline int identify(struct control *control)
{
    __u64 file = file_of(control->fd);
    struct object_identity object = {
        .inode = inode_of(file),
        .mount = READ(struct file, file, f_path.mnt),
    };
    identify_inode(object.inode, &object.key);
    control->object = object;
    return object.inode ? 0 : EBADF;
}

static long take_free_slot(__u32 index, __u32 *taken)
{
    struct slot *slot = bpf_map_lookup_elem(&slots, &index);
    if (!slot || slot->state != SLOT_FREE ||
        __sync_val_compare_and_swap(&slot->state, SLOT_FREE, SLOT_HELD) != SLOT_FREE)
        return 0;
    *taken = index;
    return 1;
}

static __always_inline int hold(__u32 index, struct slot *slot, __u32 otherwise)
{
    __u32 thread = (__u32)bpf_get_current_pid_tgid();
    __u64 task = bpf_get_current_task();
    slot->holder = task;
    if (bpf_map_update_elem(&holders, &thread, &index, BPF_NOEXIST) == 0)
        return 0;
    slot->holder = 0;
    slot->state = otherwise;
    return EBUSY;
}

static __always_inline __u32 next_serial(void)
{
    return __sync_fetch_and_add(&globals.last_serial, 1) % (SCOPE_SERIAL - 1) + 1;
}

static __always_inline void forget_owned(struct slot *slot)
{
    __sync_fetch_and_sub(&globals.owned, __sync_lock_test_and_set(&slot->owned, 0));
}

static __always_inline void reset(struct slot *slot)
{
    slot->serial = next_serial();
    slot->cgroup = slot->lost = 0;
    slot->reloads[0] = slot->reloads[1] = 0;
    forget_owned(slot);
}

static __always_inline int claim(struct control *control)
{
    __u32 index = MAX_SLOTS;
    bpf_loop(MAX_SANDBOXES, take_free_slot, &index, 0);
    struct slot *slot = bpf_map_lookup_elem(&slots, &index);
    if (!slot)
        return ENOSPC;
    /* The lowest free slot is taken, so those ever held are the first so many. */
    if (!slot->serial)
        __sync_fetch_and_add(&globals.slots_ever_held, 1);
    reset(slot);
    slot->record = control->record;
    control->slot = index;
    control->serial = slot->serial;
    int result = hold(index, slot, SLOT_FREE);
    if (result == 0)
        __sync_fetch_and_add(&globals.sandboxes, 1);
    return result;
}

static __always_inline int adopt(__u32 index, struct slot *slot)
{
    if (__sync_val_compare_and_swap(&slot->state, SLOT_ABANDONED, SLOT_HELD) != SLOT_ABANDONED)
        return EALREADY;
    int result = hold(index, slot, SLOT_ABANDONED);
    if (result == 0)
        __sync_fetch_and_sub(&globals.abandoned, 1);
    return result;
}

__noinline int abandon(__u32 thread)
{
    const __u32 *index = bpf_map_lookup_elem(&holders, &thread);
    struct slot *slot = index ? bpf_map_lookup_elem(&slots, index) : NULL;
    if (!slot || bpf_map_delete_elem(&holders, &thread))
        return 0;
    struct plan *plan = bpf_map_lookup_elem(&plans, &slot->cgroup);
    if (plan)
        __sync_fetch_and_or(&plan->flags, PLAN_ABANDONED);
    __sync_fetch_and_add(&globals.abandoned, 1);
    slot->holder = 0;
    slot->state = SLOT_ABANDONED;
    return 0;
}

static __always_inline int replace_plan(const struct slot *slot, __u64 key)
{
    struct plan *plan = bpf_map_lookup_elem(&plans, &slot->cgroup);
    if (!plan)
        return ENOENT;
    plan->replacement = key;
    return 0;
}

/* The holder empties the list and waits for running hooks before it writes any entry again. */
static __always_inline int inherit(const struct control *control)
{
    __u64 key = control->number;
    struct plan *plan = bpf_map_lookup_elem(&plans, &key);
    if (!plan)
        return ENOENT;
    if (control->fd < 0) {
        __builtin_memset(plan->inherited, 0, sizeof(plan->inherited));
        __builtin_memset(plan->inherited_rights, 0, sizeof(plan->inherited_rights));
        return 0;
    }
    __u64 inode = inode_of(file_of(control->fd));
    __u64 index = control->index;
    barrier_var(index);
    if (!inode || index >= MAX_INHERITED)
        return EBADF;
    plan->inherited_rights[index] = (__u8)control->rights;
    plan->inherited[index] = inode;
    return 0;
}

struct usage_sum {
    struct table_usage usage;
    __u32 uid;
};

static long add_usage(__u32 index, struct usage_sum *sum)
{
    const struct slot *slot = bpf_map_lookup_elem(&slots, &index);
    if (!slot)
        return 1;
    for (int table = 0; table < PLAN_TABLES; table++) {
        __u32 entries = slot->entries[table];
        sum->usage.all[table] += entries;
        if (slot->record.uid == sum->uid)
            sum->usage.user[table] += entries;
    }
    return 0;
}

/* The exchange comes before the sums, so of two holders at once, one sees the other's entries. */
static __always_inline int reserve(struct control *control, struct slot *slot)
{
    struct usage_sum sum = {.uid = slot->record.uid};
#pragma clang loop unroll(full)
    for (int table = 0; table < PLAN_TABLES; table++)
        (void)__sync_lock_test_and_set(&slot->entries[table], control->usage.own[table]);
    bpf_loop(globals.slots_ever_held, add_usage, &sum, 0);
    control->usage = sum.usage;
    return 0;
}

static __always_inline int become_daemon(void)
{
    __u64 task = bpf_get_current_task();
    struct mark mark = {.flags = MARK_DAEMON};
    globals.daemon_thread = (__u32)bpf_get_current_pid_tgid();
    return bpf_map_update_elem(&marks, &task, &mark, BPF_ANY) ? ENOMEM : 0;
}

static __always_inline int bind_children(const struct control *control)
{
    struct mark *mark = LOOK_UP(marks, bpf_get_current_task());
    if (!mark)
        return ENOENT;
    mark->gateway_scopes_of_children = (__u32)control->number;
    mark->gateway_generation = control->serial;
    return 0;
}

static __always_inline int bind_container(const struct control *control, struct slot *slot)
{
    __u32 count = control->slot - FIRST_CONTAINER_SLOT + 1;
    slot->cgroup = control->number;
    if (globals.container_slots < count)
        globals.container_slots = count;
    return 0;
}

static __always_inline int adopt_tasks(const struct control *control, const struct slot *slot)
{
    struct plan *plan = bpf_map_lookup_elem(&plans, &slot->cgroup);
    if (!plan)
        return ENOENT;
    if (control->number)
        plan->container.adopts_before = ~0ULL;
    else if (plan->container.adopts_before == ~0ULL)
        plan->container.adopts_before = bpf_ktime_get_ns();
    return 0;
}

static long loosen_container(__u32 index, void *unused)
{
    const struct slot *slot = LOOK_UP(slots, FIRST_CONTAINER_SLOT + index);
    struct principal container = {.sandbox = slot ? slot->cgroup : 0};
    struct plan *plan = container.sandbox ? take_layer(&container) : NULL;
    if (plan)
        __sync_fetch_and_or(&plan->flags, PLAN_LOOSE);
    return 0;
}

static long loosen_scope(__u32 index, void *unused)
{
    struct plan *plan = LOOK_UP(plans, SCOPE_KEY(generation, 1U << (index & 31)));
    if (plan)
        __sync_fetch_and_or(&plan->flags, PLAN_LOOSE);
    return 0;
}

/* Gives 0 or a positive errno. */
SEC("syscall")
int control(struct control *control)
{
    __u32 index = control->slot;
    __u32 thread = (__u32)bpf_get_current_pid_tgid();
    struct slot *slot = bpf_map_lookup_elem(&slots, &index);
    if (!slot)
        return EINVAL;

    switch (control->command) {
    case CONTROL_SET_ROOT:
        return set_root(control);
    case CONTROL_IDENTIFY:
        return identify(control);
    case CONTROL_FIND_RING:
        control->number = READ(struct bpf_map, address_of(LOOK_UP(rings, index)), id);
        return 0;
    case CONTROL_CLAIM:
        return claim(control);
    case CONTROL_ADOPT:
        return adopt(index, slot);
    case CONTROL_BIND:
        slot->cgroup = READ(struct kernfs_node, cgroup_node_of(control->fd), id);
        control->number = slot->cgroup;
        return slot->cgroup ? 0 : EBADF;
    case CONTROL_ABANDON:
        return abandon(thread);
    case CONTROL_RELEASE:
        bpf_map_delete_elem(&holders, &thread);
        forget_owned(slot);
        __builtin_memset(slot->entries, 0, sizeof(slot->entries));
        slot->holder = 0;
        if (slot->state != SLOT_FREE)
            __sync_fetch_and_sub(&globals.sandboxes, 1);
        slot->state = SLOT_FREE;
        return 0;
    case CONTROL_TAKE_LOST:
        control->number = __sync_lock_test_and_set(&slot->lost, 0);
        return 0;
    case CONTROL_NEXT_SERIAL:
        control->serial = next_serial();
        return 0;
    case CONTROL_BEGIN_RELOAD:
        slot->reloads[1] = slot->reloads[0];
        control->serial = slot->reloads[0] = next_serial();
        return 0;
    case CONTROL_REPLACE:
        return replace_plan(slot, control->number);
    case CONTROL_INHERIT:
        return inherit(control);
    case CONTROL_RESERVE:
        return reserve(control, slot);
    case CONTROL_RESET_SLOT:
        reset(slot);
        return 0;
    case CONTROL_BECOME_DAEMON:
        return become_daemon();
    case CONTROL_BIND_CHILDREN:
        return bind_children(control);
    case CONTROL_BIND_CONTAINER:
        return bind_container(control, slot);
    case CONTROL_ADOPT_TASKS:
        return adopt_tasks(control, slot);
    default:
        return EINVAL;
    }
}

/* This runs before exit closes the holder's descriptors, so no freed inode is ever an anchor. */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(notice_dead_holder)
{
    __u32 thread = (__u32)bpf_get_current_pid_tgid();
    abandon(thread);
    /* An abandoned sandbox refuses everything. A scope that did so would lock the users out. */
    if (globals.daemon_thread == thread) {
        globals.daemon_thread = 0;
        bpf_loop(MAX_SCOPES, loosen_scope, NULL, 0);
        bpf_loop(globals.container_slots, loosen_container, NULL, 0);
    }
    return 0;
}
