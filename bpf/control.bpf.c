/* What the holder of a sandbox asks of the kernel, and what happens when it dies. */
#include "bpf/owned.h"

/* The slot that each thread holds. */
DEFINE_MAP(holders, BPF_MAP_TYPE_HASH, __u32, __u32, MAX_SLOTS, 0);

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

static __always_inline __u64 cgroup_node_of(__s32 fd)
{
    __u64 inode = inode_of(file_of(fd));
    return READ(struct inode, inode, i_private);
}

static __always_inline int set_root(struct control *control, struct globals *state)
{
    __u64 node = cgroup_node_of(control->fd);
    __u64 cgroup = READ(struct kernfs_node, node, priv);
    state->scratch_count = control->scratch_count;
    state->root_level = (__u32)READ(struct cgroup, cgroup, level);
    state->root_cgroup = READ(struct kernfs_node, node, id);
    return state->root_cgroup ? 0 : EBADF;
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
    if (bpf_map_update_elem(&holders, &thread, &index, BPF_NOEXIST) == 0)
        return 0;
    slot->state = otherwise;
    return EBUSY;
}

static __always_inline int claim(struct control *control, struct globals *state)
{
    __u32 index = MAX_SLOTS;
    bpf_loop(MAX_SLOTS, take_free_slot, &index, 0);
    struct slot *slot = bpf_map_lookup_elem(&slots, &index);
    if (!slot)
        return ENOSPC;
    slot->serial = __sync_fetch_and_add(&state->last_serial, 1) + 1;
    slot->cgroup = 0;
    slot->lost = 0;
    slot->owned = 0;
    slot->record = control->record;
    control->slot = index;
    control->serial = slot->serial;
    return hold(index, slot, SLOT_FREE);
}

static __always_inline int adopt(__u32 index, struct slot *slot, struct globals *state)
{
    if (__sync_val_compare_and_swap(&slot->state, SLOT_ABANDONED, SLOT_HELD) != SLOT_ABANDONED)
        return EALREADY;
    int result = hold(index, slot, SLOT_ABANDONED);
    if (result == 0)
        __sync_fetch_and_sub(&state->abandoned, 1);
    return result;
}

static __always_inline void abandon(__u32 thread)
{
    const __u32 *index = bpf_map_lookup_elem(&holders, &thread);
    struct slot *slot = index ? bpf_map_lookup_elem(&slots, index) : NULL;
    struct globals *state = get_globals();
    if (!slot || !state)
        return;
    struct plan *plan = bpf_map_lookup_elem(&plans, &slot->cgroup);
    if (plan)
        __sync_fetch_and_or(&plan->flags, PLAN_ABANDONED);
    bpf_map_delete_elem(&holders, &thread);
    __sync_fetch_and_add(&state->abandoned, 1);
    slot->state = SLOT_ABANDONED;
}

/* Gives 0 or a positive errno. */
SEC("syscall")
int control(struct control *control)
{
    __u32 index = control->slot;
    __u32 thread = (__u32)bpf_get_current_pid_tgid();
    struct globals *state = get_globals();
    struct slot *slot = bpf_map_lookup_elem(&slots, &index);
    if (!state || !slot)
        return EINVAL;

    switch (control->command) {
    case CONTROL_SET_ROOT:
        return set_root(control, state);
    case CONTROL_IDENTIFY:
        return identify(control);
    case CONTROL_CLAIM:
        return claim(control, state);
    case CONTROL_ADOPT:
        return adopt(index, slot, state);
    case CONTROL_BIND:
        slot->cgroup = READ(struct kernfs_node, cgroup_node_of(control->fd), id);
        control->cgroup = slot->cgroup;
        return slot->cgroup ? 0 : EBADF;
    case CONTROL_ABANDON:
        abandon(thread);
        return 0;
    case CONTROL_RELEASE:
        bpf_map_delete_elem(&holders, &thread);
        slot->state = SLOT_FREE;
        return 0;
    default:
        return EINVAL;
    }
}

/* This runs before the holder's descriptors close, so no anchor is ever trusted once loose. */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(notice_dead_holder)
{
    abandon((__u32)bpf_get_current_pid_tgid());
    return 0;
}
