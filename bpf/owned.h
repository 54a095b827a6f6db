/* The record of what each sandbox made. Without a record an object counts as someone else's. */
#pragma once

#include <linux/magic.h>

#include "bpf/common.h"

DEFINE_MAP(owned, BPF_MAP_TYPE_HASH, struct owned_key, struct owned, 4 * OWNED_QUOTA,
           BPF_F_NO_PREALLOC);

/* What one hook tells a later hook of the same system call about a dentry. */
struct note {
    struct owned_key removed; /* this name of a file with other links is going away */
    __u32 creator;            /* this thread is making an entry in a shared directory */
    __u32 flags;              /* enum owned_flag, for that entry */
};

DEFINE_MAP(notes, BPF_MAP_TYPE_LRU_HASH, __u64, struct note, 4096, 0);

int identify_inode(__u64 inode, struct owned_key *key);

/* A scope never ends, a container's files are its runtime's, and an audit changes nothing. */
static __always_inline bool removes_temporary_files(const struct plan *plan)
{
    return !is_daemons(plan) && !(plan->flags & PLAN_AUDIT);
}

static __always_inline void owned_count(const struct owned *record, __s64 change)
{
    struct slot *slot = LOOK_UP(slots, record->slot);
    if (!slot || slot->serial != record->serial)
        return;
    __sync_fetch_and_add(&slot->owned, (__u64)change);
    __sync_fetch_and_add(&globals.owned, (__u64)change);
}

/* Returns whether the record's slot had room for it. */
static __always_inline bool owned_add(const struct owned_key *key, const struct owned *record,
                                      __u32 quota)
{
    /* Quotas shrink once the map is half full. Its last quarter is kept for the scopes. */
    bool is_for_container = record->slot >= FIRST_CONTAINER_SLOT;
    bool is_scope = record->slot >= MAX_SANDBOXES && !is_for_container;
    if (globals.owned > 2 * OWNED_QUOTA)
        quota /= is_scope ? MAX_SCOPES : is_for_container ? MAX_CONTAINERS : 256;
    else if (is_for_container)
        quota /= 8;
    if (globals.owned >= 3 * OWNED_QUOTA && !is_scope)
        quota = 0;
    const struct slot *slot = LOOK_UP(slots, record->slot);
    if (!slot || slot->owned >= quota || bpf_map_update_elem(&owned, key, record, BPF_NOEXIST))
        return false;
    owned_count(record, 1);
    return true;
}

/* Records `who` as the object's owner, within a quota. Returns whether there is a record. */
int owned_claim(const struct principal *who, const struct owned_key *object, enum owned_kind kind,
                __u32 quota);
int owned_forget(const struct owned_key *object);
/* Records an inode as an entry that `who` put in a shared directory. */
int owned_claim_entry(const struct principal *who, __u64 inode, __u64 dentry, __u32 flags);
