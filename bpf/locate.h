/* Finds the rules for one dentry, by walking up to an anchor and then down through the names. */
#pragma once

#include "bpf/common.h"

DEFINE_TABLE(patterns, struct list_key, struct pattern, PATTERN_ROOM);

/* A dentry, and its mount's vfsmount or 0. */
struct location {
    __u64 dentry;
    __u64 mount;
};

/* What one plan says about one location, and the facts about the file there. */
struct place {
    struct node node;     /* with the rules from above folded in */
    __u64 inode;          /* 0 if the name is free */
    __u32 parent_effects; /* enum effect, for the directory that it is in */
    __u32 rule;           /* anchor.rule, if an anchor restricts it */
    __u32 mode;           /* the inode's type and permissions */
    __u32 facts;          /* enum fact */
    __u32 cause;          /* not CAUSE_RULES if it could not be found */
    __u32 entry_flags;    /* enum owned_flag, if it lies directly in a shared directory */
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
    __u32 op;               /* enum event_op */
    __u32 mode;             /* of what is to be created */
    __u32 flags;            /* enum file_request_flag */
};

/*
 * Working memory for one check: too much for the stack. A loop keeps its state here too, since the
 * verifier repeats a loop's body for each value that it can tell apart on the stack.
 */
struct scratch {
    __u32 busy;             /* whether a hook is using this buffer */
    __u32 depth;            /* the entries in `dentries` */
    __u32 end;              /* which of the request's locations is being worked on */
    __u32 done;             /* whether add_path reached the root */
    __u32 raced;            /* a rename(2) disturbed the walk, so it must be repeated */
    __u32 restricts;        /* the restrictions of the anchors that the walk passed */
    __u32 tries_left;       /* repeats, after a race or with another mount */
    __u32 entry_flags[2];   /* those of the innermost layer, which removes the entries */
    __s32 result;           /* of the last layer that was checked */
    __u32 inherited_rights; /* enum file_right: how the task holds the file already */
    struct principal rest;  /* the layers that are still to be checked */
    struct file_request request;
    struct location cursor;   /* how far up the walk has come */
    __u64 mount_root;         /* the root dentry of the cursor's mount */
    __u64 guessed_mount;      /* the struct mount that try_next_mount last chose */
    __u64 is_in_process;      /* whether the file is in /proc/PID */
    struct principal process; /* that of the process PID */
    struct place place;       /* the result of locate() */
    struct place places[2];   /* the results for the request's two locations */
    struct list_key pattern;  /* the next pattern to match */
    __u32 glob_at, name_at, star_at, star_name_at, glob_matched; /* glob_step's state */
    __u32 name_length; /* of the name that is being matched */
    __u64 name_hash;
    union {
        char name[264];
        __u64 name_words[33];
    };
    __u64 dentries[MAX_DEPTH];  /* those passed on the way up */
    __u32 sequences[MAX_DEPTH]; /* their d_seq at that time */
    __u32 text_length;          /* the bytes used in `text` */
    struct event event;         /* sent together with `text`, which must follow it */
    char text[EVENT_TEXT_SIZE + 256];
};

/* Fills scratch->place for scratch->request.at[scratch->end]. */
int locate(const struct plan *plan, struct scratch *scratch);
/* Adds to scratch->place what a list of patterns says about scratch->name. */
int apply_patterns(const struct plan *plan, struct scratch *scratch, __u32 first);
/* For a hook that is not given the mount: if the walk failed, picks another mount to try. */
int try_next_mount(struct scratch *scratch);

struct walk {
    const struct plan *plan;
    struct scratch *scratch;
};

static long hash_word(__u32 index, struct walk *walk)
{
    struct scratch *scratch = walk->scratch;
    scratch->name_hash = name_hash_step(scratch->name_hash, scratch->name_words[index & 31]);
    return 0;
}

/* Sets scratch->name_hash from the name, which must be followed by eight zero bytes. */
static __always_inline void hash_name(const struct plan *plan, struct scratch *scratch)
{
    scratch->name_hash = plan->name_seed + scratch->name_length;
    RARE_LOOP((scratch->name_length + 7) / 8, hash_word, &(struct walk){.scratch = scratch});
}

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

/* Moves the cursor from a mount's root to its mount point. Fails at the top of the tree. */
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
