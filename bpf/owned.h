/* The record of what each sandbox made. Without a record an object counts as someone else's. */
#pragma once

#include <linux/magic.h>

#include "bpf/common.h"

DEFINE_MAP(owned, BPF_MAP_TYPE_HASH, struct owned_key, struct owned, 4 * OWNED_QUOTA,
           BPF_F_NO_PREALLOC);

/* A note from one hook to a later one about a dentry. It matters for a moment only. */
struct note {
    struct owned_key removed; /* this name of a file with other links is going away */
    __u32 creator;            /* this thread is making an entry in a shared directory */
    __u32 flags;              /* enum owned_flag, for that entry */
};

DEFINE_MAP(notes, BPF_MAP_TYPE_LRU_HASH, __u64, struct note, 4096, 0);

int identify_inode(__u64 inode, struct owned_key *key);

/* A scope has no end at which to clear things away, and an audit changes nothing. */
static __always_inline bool cleans_up(const struct plan *plan)
{
    return !plan->scope && !(plan->flags & PLAN_AUDIT);
}

/* Records the object as who's, within a quota. Gives whether it is on record. */
int owned_claim(const struct principal *who, const struct owned_key *object, enum owned_kind kind,
                __u32 quota);
int owned_forget(const struct owned_key *object);
/* Records an inode as an entry that `who` put in a shared directory. */
int owned_claim_entry(const struct principal *who, __u64 inode, __u64 dentry, __u32 flags);
