/* Finds what a plan says about one dentry: up to an anchor, then down through the names. */
#pragma once

#include "bpf/common.h"

DEFINE_MAP(patterns, BPF_MAP_TYPE_HASH, struct list_key, struct pattern, 2 * PATTERN_ROOM,
           BPF_F_NO_PREALLOC);

/* A dentry, and its mount's vfsmount or 0. */
struct location {
    __u64 dentry;
    __u64 mount;
};

struct place {
    struct node node; /* with the rules from above folded in */
    __u64 inode;      /* 0 if the name is free */
    __u32 parent_effects;
    __u32 rule;
    __u32 mode;
    __u32 facts;
    __u32 cause;       /* not CAUSE_RULES if it could not be found */
    __u32 entry_flags; /* enum owned_flag, if it lies directly in a shared directory */
};

enum file_request_flag {
    REQUEST_READS_TOO = 1 << 0, /* an open for writing that also reads */
    REQUEST_UNNAMED = 1 << 1,   /* O_TMPFILE */
    REQUEST_EXCHANGE = 1 << 2,
    REQUEST_FORBIDDEN = 1 << 3,
    REQUEST_TOUCH = 1 << 4,
    REQUEST_OPEN = 1 << 5,
    REQUEST_SAME_MODE = 1 << 6,
};

struct file_request {
    struct location at[2];  /* the second is a rename's or link's destination */
    struct principal owner; /* of the unix socket that is to be reached */
    __u32 op;
    __u32 mode; /* of what is to be created */
    __u32 flags;
};

/* Working memory for one check: too much for the stack. */
struct scratch {
    __u32 busy;
    __u32 depth;
    __u32 end; /* which of the request's locations is being worked on */
    __u32 done;
    __u32 raced;
    __u32 restricts;
    __u32 tries_left;
    __u32 entry_flags[2]; /* the innermost layer's, since that one clears its entries away */
    struct file_request request;
    struct location cursor;
    __u64 mount_root;
    __u64 guessed_mount;
    __u64 is_in_process;
    struct principal process; /* if the file is in /proc/PID */
    struct place place;       /* the result of locate() */
    struct place places[2];
    struct list_key pattern;
    __u32 glob_at, name_at, star_at, star_name_at, glob_matched;
    __u32 name_length;
    __u64 name_hash;
    union {
        char name[264];
        __u64 name_words[33];
    };
    __u64 dentries[MAX_DEPTH];
    __u32 sequences[MAX_DEPTH];
    __u32 text_length;
    struct event event;
    char text[EVENT_TEXT_SIZE + 256];
};

/* Fills scratch->place for scratch->request.at[scratch->end]. */
int locate(const struct plan *plan, struct scratch *scratch);
/* Adds to scratch->place what a list of patterns says about scratch->name. */
int apply_patterns(const struct plan *plan, struct scratch *scratch, __u32 first);
/* Sets scratch->name_hash from the name, which must be followed by eight zero bytes. */
int hash_name(const struct plan *plan, struct scratch *scratch);
/* For a hook that is not told the mount: if the walk failed, picks one to walk again with. */
int try_next_mount(struct scratch *scratch);
/* Sends scratch->event with the request's paths. */
int report_paths(const struct plan *plan, struct scratch *scratch, int error);

struct walk {
    const struct plan *plan;
    struct scratch *scratch;
};

static __always_inline void node_add(struct node *sum, const struct node *node)
{
    sum->effects |= node->effects;
    sum->restricted |= node->restricted;
    sum->excepted |= node->excepted;
}

/* The effects with the rules that carry an `except` worked in. */
static __always_inline __u32 node_effects(const struct plan *plan, const struct node *node)
{
    __u64 active = node->restricted & ~node->excepted;
    return node->effects | (active ? EFFECT_DENY_WRITE : 0) |
           (active & plan->excepts_that_deny ? EFFECT_DENY : 0);
}

static __always_inline __u64 mount_of(__u64 vfsmount)
{
    return vfsmount - bpf_core_field_offset(struct mount, mnt);
}

static __always_inline bool is_in_own_namespace(__u64 mount)
{
    __u64 namespaces = READ(struct task_struct, bpf_get_current_task(), nsproxy);
    return namespaces &&
           READ(struct mount, mount, mnt_ns) == READ(struct nsproxy, namespaces, mnt_ns);
}

static __always_inline void start_walk(struct scratch *scratch)
{
    scratch->cursor = scratch->request.at[scratch->end & 1];
    scratch->mount_root = READ(struct vfsmount, scratch->cursor.mount, mnt_root);
    scratch->done = false;
}

/* From a mount's root to its mount point. Fails at the top of the tree. */
static __always_inline bool leave_mount(struct scratch *scratch)
{
    __u64 mount = mount_of(scratch->cursor.mount);
    __u64 parent = READ(struct mount, mount, mnt_parent);
    if (!parent || parent == mount)
        return false;
    scratch->cursor.dentry = READ(struct mount, mount, mnt_mountpoint);
    scratch->cursor.mount = parent + bpf_core_field_offset(struct mount, mnt);
    scratch->mount_root = READ(struct vfsmount, scratch->cursor.mount, mnt_root);
    return true;
}
