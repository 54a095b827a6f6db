/* The walk from a dentry up to an anchor and down again; see locate.h. */
#define MARKS_KERNEL_FUNCTIONS
#include "bpf/locate.h"

#include <linux/stat.h>

#include "bpf/fast_path.h"
#include "bpf/owned.h"

static __always_inline __u32 read_sequence(__u64 dentry)
{
    return (__u32)READ(struct dentry, dentry, d_seq.seqcount.sequence);
}

/*
 * arm64 may reorder loads, and so pair a name or parent with the sequence of another time. BPF has
 * no barrier, but an exchange is fully ordered.
 */
static __always_inline void order_loads(struct scratch *scratch)
{
#ifdef REORDERS_LOADS
    __sync_lock_test_and_set(&scratch->busy, 1);
#endif
}

static __always_inline int end_walk(struct scratch *scratch, enum cause cause)
{
    scratch->place.cause = cause;
    return 1;
}

static __always_inline int start_from(const struct plan *plan, struct scratch *scratch,
                                      __u32 anchor)
{
    const struct node *node = find_node(plan, NODE_ANCHOR, anchor, 0);
    if (!node)
        return end_walk(scratch, CAUSE_UNREACHABLE);
    scratch->place.node = *node;
    return end_walk(scratch, CAUSE_RULES);
}

__noinline int climb(const struct plan *plan, struct scratch *scratch)
{
    if (!plan || !scratch)
        return 1;
    __u64 dentry = scratch->cursor.dentry;
    __u64 mount = scratch->cursor.mount;
    __u64 inode = READ(struct dentry, dentry, d_inode);
    const struct anchor *anchor =
        inode && !(plan->flags & PLAN_LOOSE) ? find_anchor(plan, inode) : NULL;
    if (anchor && anchor->restricts) {
        scratch->restricts |= anchor->restricts;
        scratch->place.rule = anchor->rule;
    }
    if (anchor && anchor->ends_walk && (!mount || anchor->mount == mount)) {
        if (!mount)
            scratch->request.at[0].mount = anchor->mount;
        return start_from(plan, scratch, anchor->index);
    }

    if (mount && dentry == scratch->mount_root) {
        if (leave_mount(scratch))
            return 0;
        /* A scope's paths hold in each of its tasks' mount namespaces, and a loose plan's too. */
        bool is_root = is_daemons(plan) && is_in_own_namespace(mount_of(mount));
        return is_root ? start_from(plan, scratch, 0) : end_walk(scratch, CAUSE_UNREACHABLE);
    }

    __u64 depth = scratch->depth;
    if (depth >= MAX_DEPTH)
        return 1;
    scratch->dentries[depth] = dentry;
    scratch->sequences[depth] = read_sequence(dentry);
    order_loads(scratch);
    scratch->depth++;
    __u64 parent = READ(struct dentry, dentry, d_parent);
    if (!parent || parent == dentry)
        return end_walk(scratch, CAUSE_UNREACHABLE);
    scratch->cursor.dentry = parent;
    return 0;
}

static long climb_step(__u32 index, struct walk *walk)
{
    return stop_if(climb(walk->plan, walk->scratch));
}

/* A rename since the climb could pair this name with the wrong parent, or tear it. */
static __always_inline bool read_name(struct scratch *scratch, __u64 dentry, __u32 sequence)
{
    __u64 length = READ(struct dentry, dentry, d_name.len);
    __u64 name = READ(struct dentry, dentry, d_name.name);
    barrier_var(length);
    if (length > 255 || bpf_probe_read_kernel(scratch->name, (__u32)length, (void *)name))
        return false;
    __builtin_memset(&scratch->name[length], 0, 8);
    scratch->name_length = (__u32)length;
    order_loads(scratch);
    return !(sequence & 1) && read_sequence(dentry) == sequence;
}

/* A sandbox may use an entry of a shared directory if it made the entry or is about to. */
__noinline int enter_shared(const struct plan *plan, struct scratch *scratch, __u64 dentry,
                            __u32 is_last)
{
    if (!plan || !scratch)
        return 0;
    struct place *place = &scratch->place;
    if (is_last) {
        bool is_granted = place->node.id || place->node.effects & EFFECT_WRITE;
        place->entry_flags =
            OWNED_ENTRY | (is_granted || !removes_temporary_files(plan) ? 0 : OWNED_TEMPORARY);
    }
    __u64 inode = READ(struct dentry, dentry, d_inode);
    if (inode && !(is_last && scratch->request.flags & REQUEST_UNNAMED)) {
        struct owned_key key = {0};
        identify_inode(inode, &key);
        const struct owned *record = bpf_map_lookup_elem(&owned, &key);
        if (!record || !(record->flags & OWNED_ENTRY) || !plan_contains(plan, &record->owner))
            return 0;
        /* On overlayfs two layers' files can share a number, and there are no generations. */
        __u32 name = (__u32)READ(struct dentry, dentry, d_name.hash);
        if (READ(struct super_block, key.address, s_magic) == OVERLAYFS_SUPER_MAGIC &&
            name != record->names[0] && name != record->names[1])
            return 0;
    }
    place->facts |= FACT_OWN;
    place->node.effects |= EFFECT_READ | EFFECT_WRITE | EFFECT_DEVICE_READ | EFFECT_DEVICE_WRITE;
    return 0;
}

__noinline int match_name(const struct plan *plan, struct scratch *scratch, __u32 parent)
{
    if (!plan || !scratch)
        return 0;
    struct node *here = &scratch->place.node;
    hash_name(plan, scratch);
    const struct node *child =
        parent ? find_node(plan, NODE_CHILD, parent, scratch->name_hash) : NULL;
    if (child) {
        node_add(here, child);
        here->id = child->id;
        here->patterns = child->patterns;
        here->deep_patterns = child->deep_patterns;
    }
    return 0;
}

/* This is inline because matching a glob needs the last of BPF's eight call frames. */
static __always_inline int descend(const struct plan *plan, struct scratch *scratch)
{
    __u64 depth = --scratch->depth;
    if (depth >= MAX_DEPTH)
        return end_walk(scratch, CAUSE_UNREACHABLE);
    __u64 dentry = scratch->dentries[depth];
    struct place *place = &scratch->place;
    struct node *here = &place->node;
    __u32 patterns = here->patterns;
    __u32 deep_patterns = here->deep_patterns;
    __u32 parent = here->id;

    place->parent_effects = node_effects(plan, here);
    here->effects &= ~(__u32)EFFECTS_NOT_INHERITED;
    here->id = 0;
    here->patterns = 0;
    if (parent | patterns | deep_patterns) {
        if (!read_name(scratch, dentry, scratch->sequences[depth])) {
            scratch->raced = true;
            return end_walk(scratch, CAUSE_UNREACHABLE);
        }
        match_name(plan, scratch, parent);
        apply_patterns(plan, scratch, patterns);
        apply_patterns(plan, scratch, deep_patterns);
    }
    if (place->parent_effects & EFFECT_SHARED)
        enter_shared(plan, scratch, dentry, depth == 0);
    if (depth && here->effects & EFFECT_READ_PUBLIC) {
        __u64 inode = READ(struct dentry, dentry, d_inode);
        if (!(READ(struct inode, inode, i_mode) & S_IXOTH))
            place->facts &= ~(__u32)FACT_PUBLIC;
    }
    return 0;
}

static long descend_step(__u32 index, struct walk *walk)
{
    return descend(walk->plan, walk->scratch) != 0;
}

__noinline int locate(const struct plan *plan, struct scratch *scratch)
{
    if (!plan || !scratch)
        return 0;
    struct walk walk = {.plan = plan, .scratch = scratch};
    struct place *place = &scratch->place;
    *place = (struct place){.cause = CAUSE_TOO_DEEP, .facts = FACT_PUBLIC};
    scratch->depth = 0;
    scratch->restricts = 0;
    start_walk(scratch);
    place->inode = READ(struct dentry, scratch->cursor.dentry, d_inode);
    place->mode = (__u32)READ(struct inode, place->inode, i_mode);

    bpf_loop(2 * MAX_DEPTH, climb_step, &walk, 0);
    if (place->cause == CAUSE_RULES)
        bpf_loop(scratch->depth, descend_step, &walk, 0);

    if (!(place->mode & S_IROTH))
        place->facts &= ~(__u32)FACT_PUBLIC;
    place->node.effects = node_effects(plan, &place->node) | scratch->restricts;
    if (place->cause != CAUSE_RULES)
        place->node.effects = EFFECT_DENY;
    return 0;
}
