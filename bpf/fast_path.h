/*
 * The fast path for files. It walks up one mount with direct loads. It allows a call only if it
 * reaches an anchor that grants the right, and no name on the way appears in a restriction.
 * Everything else, including every denial, is left to the full check.
 */
#pragma once

#include "bpf/common.h"

enum {
    FAST_PATH_DEPTH = 20
};

/* Where a dentry holds a short name. The barrier keeps the choice out of each level of the walk. */
static __always_inline __u64 inline_name_offset(void)
{
    const struct dentry *older = NULL;
    const struct dentry___shortname *newer = NULL;
    __u64 offset = bpf_core_field_exists(newer->d_shortname)
                       ? bpf_core_field_offset(newer->d_shortname)
                       : bpf_core_field_offset(older->d_iname);
    asm volatile("" : "+r"(offset));
    return offset;
}

/* These are global so that the verifier reads them once, not at each level. */
int name_is_filtered(const struct plan *plan, __u64 first_word, __u32 length, __u32 right);
int affix_is_filtered(const struct plan *plan, __u64 name, __u32 length, __u32 right);

/* Rules out most names without a call. A long name is not inside the dentry, so it may match. */
static __always_inline bool may_be_filtered(const struct name_summary *summary, __u64 word,
                                            __u32 length)
{
    __u32 may =
        (summary->short_lengths[word & 255] >> length % SHORT_NAME & 1) | length / SHORT_NAME;
    barrier_var(may);
    return may;
}

static __always_inline const struct anchor *find_anchor(const struct plan *plan, __u64 inode)
{
    __u64 index = plan->anchor_index[anchor_hash((__u32)inode, plan->anchor_seed)];
    index--;
    barrier_var(index);
    if (index >= MAX_ANCHORS)
        return NULL;
    const struct anchor *anchor = &plan->anchors[index];
    return anchor->inode == inode ? anchor : NULL;
}

/* `mount` is 0 in hooks that are not told it. */
static __noinline __attribute__((unused)) bool
fast_path_walk(const struct plan *plan, const struct dentry *dentry, __u64 mount, __u32 right)
{
    if (right == RIGHT_WRITE && plan->flags & PLAN_LOG_CHANGES)
        return false;
    const struct name_summary *summary = &plan->summary[right == RIGHT_WRITE];
    __u64 name_offset = inline_name_offset();
    /* Unrolled: 6.1 refuses some of the forms that a compiler gives a loop. */
#pragma clang loop unroll(full)
    for (int level = 0; level < FAST_PATH_DEPTH; level++) {
        const struct anchor *anchor = find_anchor(plan, address_of(dentry->d_inode));
        if (anchor)
            return anchor->fast_path & right && (!mount || anchor->mount == mount);

        __u32 length = dentry->d_name.len;
        if (summary->lengths >> (length & 63) & 1) {
            __u64 word = *(const __u64 *)((const char *)dentry + name_offset);
            if (may_be_filtered(summary, word, length) &&
                name_is_filtered(plan, word, length, right))
                return false;
        }
        if (summary->has_affixes &&
            affix_is_filtered(plan, address_of(dentry->d_name.name), length, right))
            return false;

        const struct dentry *parent = dentry->d_parent;
        if (parent == dentry)
            return false;
        dentry = parent;
    }
    return false;
}

/* Returns the task's plan, if it has only one and no flag demands the full check. */
static __always_inline const struct plan *fast_path_plan(const struct principal *who)
{
    struct principal rest = *who;
    const struct plan *plan = take_layer(&rest);
    if (!plan || is_confined(&rest) ||
        plan->flags & (PLAN_LOG_ALLOWED | PLAN_UNPROVEN | PLAN_LOOSE))
        return NULL;
    return plan;
}
