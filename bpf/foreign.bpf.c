/* Decides whether a file that enters a temporary directory is foreign; see foreign.h. */
#include "bpf/foreign.h"

enum {
    RUN_NAME_LENGTH = sizeof("bpfsbx.0123456789ab") - 1,
    RUN_NAME_OFFSET = sizeof("/tmp/") - 1,
};

struct run_search {
    __u64 name[3];
    __u32 found;
};

static long match_run_directory(__u32 index, struct run_search *search)
{
    const struct slot *slot = bpf_map_lookup_elem(&slots, &index);
    if (!slot || slot->state == SLOT_FREE)
        return 0;
    const __u64 *name = (const void *)(slot->record.run_directory + RUN_NAME_OFFSET);
    if (name[0] != search->name[0] || name[1] != search->name[1] || name[2] != search->name[2])
        return 0;
    search->found = index + 1;
    return 1;
}

/* Returns the slot + 1 of the sandbox with this run directory. It tries the caller's first. */
static __always_inline __u32 find_run_directory(__u64 dentry)
{
    struct run_search search = {0};
    if (READ(struct dentry, dentry, d_name.len) != RUN_NAME_LENGTH)
        return 0;
    bpf_probe_read_kernel(search.name, RUN_NAME_LENGTH,
                          (void *)READ(struct dentry, dentry, d_name.name));
    if (search.name[0] << 8 != WORD(0, 'b', 'p', 'f', 's', 'b', 'x', '.'))
        return 0;
    const struct plan *own = LOOK_UP(plans, bpf_get_current_cgroup_id());
    if (!own || !match_run_directory(own->slot, &search))
        bpf_loop(globals.slots_ever_held, match_run_directory, &search, 0);
    return search.found;
}

__noinline int add_cleaners(struct cleaners *found, __u64 dentry)
{
    if (!found)
        return 0;
    __u32 run_directory = find_run_directory(dentry);
    if (run_directory)
        found->of_run_directory = run_directory;
    __u64 inode = globals.owned ? READ(struct dentry, dentry, d_inode) : 0;
    if (!inode)
        return 0;
    struct owned_key key = {0};
    identify_inode(inode, &key);
    const struct owned *record = bpf_map_lookup_elem(&owned, &key);
    if (record && record->flags & OWNED_TEMPORARY)
        found->of_entry = record->slot + 1;
    return 0;
}

struct mark_search {
    __u64 dentry;
    __u32 serial;
    __u32 is_clear;
};

static long look_for_mark(__u32 index, struct mark_search *search)
{
    __u64 dentry = search->dentry;
    struct owned_key key = {0};
    identify_inode(READ(struct dentry, dentry, d_inode), &key);
    key.foreign_to = search->serial & (SCOPE_SERIAL - 1);
    if (bpf_map_lookup_elem(&owned, &key))
        return 1;
    search->dentry = READ(struct dentry, dentry, d_parent);
    search->is_clear = search->dentry == dentry;
    return stop_if((int)search->is_clear);
}

/* Whether the clean-up would have removed the source where it was. */
static __always_inline bool was_temporary(const struct arrival *arrival, const struct slot *slot,
                                          __u32 cleaner)
{
    /* A file from O_TMPFILE has no name yet. */
    if (!READ(struct inode, arrival->inode, i_nlink))
        return true;
    if (arrival->from.of_entry != cleaner && arrival->from.of_run_directory != cleaner)
        return false;
    struct mark_search search = {.dentry = arrival->source, .serial = slot->serial};
    if (slot->has_marks != slot->serial)
        return true;
    RARE_LOOP(MAX_DEPTH, look_for_mark, &search);
    return search.is_clear;
}

__noinline int mark_foreign(__u32 index, __u64 inode, __u32 flags)
{
    struct slot *slot = bpf_map_lookup_elem(&slots, &index);
    if (!slot)
        return 0;
    struct owned_key key = {0};
    identify_inode(inode, &key);
    key.foreign_to = slot->serial & (SCOPE_SERIAL - 1);
    struct owned *old = bpf_map_lookup_elem(&owned, &key);
    if (old) {
        old->flags &= (__u16)flags;
        return 0;
    }
    struct owned record = {
        .slot = index, .serial = slot->serial, .kind = OWNED_FOREIGN, .flags = (__u16)flags};
    slot->has_marks = slot->serial;
    /* A package manager's many links must leave room for the records of moved and written files. */
    __u32 quota = flags & OWNED_LINKED ? OWNED_QUOTA / 4 : OWNED_QUOTA / 8 * 7;
    if (!owned_add(&key, &record, quota) && !(flags & OWNED_LINKED))
        slot->lacks_marks = slot->serial;
    return 0;
}

__noinline int note_arrival_for(const struct arrival *arrival, __u32 cleaner)
{
    const struct slot *slot = LOOK_UP(slots, cleaner - 1);
    if (!arrival || !slot)
        return 0;
    /* The launcher fills the run directory, and is known once the command has started. */
    const struct plan *plan = bpf_map_lookup_elem(&plans, &slot->cgroup);
    __u64 task = bpf_get_current_task();
    if (!plan || !plan->launcher || task == plan->launcher || task == slot->holder)
        return 0;
    struct principal who = {.sandbox = bpf_get_current_cgroup_id()};
    bool is_own = plan_contains(plan, &who);
    if (is_own && (arrival->kind == ARRIVAL_WRITTEN || was_temporary(arrival, slot, cleaner)))
        return 0;
    return mark_foreign(cleaner - 1, arrival->inode,
                        is_own && arrival->kind == ARRIVAL_LINKED ? OWNED_LINKED : 0);
}
