/* File rules as the kernel reads them: a tree of hashed names, lists of patterns, and anchors. */
#pragma once

#include <linux/magic.h>
#include <linux/types.h>

#include "bpf/shared/key.h"

#define SHARED_INLINE static inline __attribute__((always_inline, unused))

/* The same values as enum file_effect in user/policy/model.h, which documents them. */
enum effect {
    EFFECT_READ = 1 << 0,
    EFFECT_WRITE = 1 << 1,
    EFFECT_READ_PUBLIC = 1 << 2,
    EFFECT_HIDE = 1 << 3,
    EFFECT_DEVICE_READ = 1 << 4,
    EFFECT_DEVICE_WRITE = 1 << 5,
    EFFECT_CONNECT = 1 << 6,
    EFFECT_DENY_WRITE = 1 << 7,
    EFFECT_DENY = 1 << 8,
    EFFECT_LIST = 1 << 9,
    EFFECT_SHARED = 1 << 10,
    EFFECT_FIXED = 1 << 11,
    /* A restriction's path runs through this name, so no move or symlink may redirect it. */
    EFFECT_GUARDED = 1 << 12,
};

#define EFFECTS_NOT_INHERITED (EFFECT_LIST | EFFECT_SHARED | EFFECT_FIXED | EFFECT_GUARDED)

/* What the rules say about one name in the tree. */
struct node {
    __u64 restricted;    /* a bit for each rule with an `except` whose pattern matches here */
    __u64 excepted;      /* the same bit, if one of that rule's exceptions matches here */
    __u32 effects;       /* enum effect, from the rules without an `except` */
    __u32 id;            /* the `parent` in its children's keys, or 0 if it has no children */
    __u32 patterns;      /* the index of the first pattern for its direct entries, or 0 */
    __u32 deep_patterns; /* the index of the first pattern for names at any depth, or 0 */
};

/* What `parent` and `name` mean in a node's key. A hash is that of name_hash_step. */
enum node_kind {
    NODE_CHILD,     /* a directory entry: the directory's node id, and the name's hash */
    NODE_DEEP_NAME, /* a plain name at any depth: a pattern's index, and the name's hash */
    NODE_ANCHOR,    /* all rules at an anchor, inherited ones too: the anchor's index, and 0 */
    NODE_FILTERED,  /* confirms a hit in name_filter: the name's length, and its first 8 bytes */
    NODE_ABSTRACT,  /* an allowed abstract unix socket: 0, and the name's hash */
};

struct __attribute__((packed, aligned(4))) node_key {
    struct key_head head;
    __u64 name;        /* see enum node_kind */
    __u32 parent : 28; /* see enum node_kind */
    __u32 kind : 4;    /* enum node_kind */
};

/* The key of a pattern or a network rule. Both form lists that are linked by index. */
struct list_key {
    struct key_head head;
    __u32 index; /* counted from 1 */
};

/*
 * The any-depth patterns that could restrict or lift something beneath a directory. rename(2) may
 * move a directory only between two places where these are equal.
 */
struct reach {
    __u64 with_except; /* a bit for each rule with an `except` whose own pattern applies here */
    __u32 others;      /* the list that holds the innermost of the other patterns, or 0 */
    __u32 unused;      /* padding */
};

struct pattern {
    struct node adds;   /* what a matching name gains */
    struct reach reach; /* set only in the first pattern of an any-depth list */
    __u32 next;         /* the next pattern's index, or 0 */
    __u32 length;       /* of the glob; 0 means "look for a NODE_DEEP_NAME under this index" */
    char glob[256];     /* ends with a NUL; only `*` is special */
};

enum file_right {
    RIGHT_READ = 1 << 0,
    RIGHT_WRITE = 1 << 1,
};

/*
 * An inode that the programs recognise by its address. The process that installed the plan holds it
 * open, so the kernel cannot reuse the address.
 */
struct anchor {
    __u64 inode;     /* the address of its struct inode */
    __u64 mount;     /* the address of the struct vfsmount through which it was opened */
    __u16 rule;      /* the place of the rule behind `restricts` in the policy, counted from 1 */
    __u16 restricts; /* EFFECT_DENY or EFFECT_DENY_WRITE, which hold under any name; or 0 */
    __u8 index;      /* its place in plan.anchors */
    __u8 ends_walk;  /* whether a walk up the tree may stop here; if not, it only `restricts` */
    __u8 fast_path;  /* enum file_right: granted beneath it, if no name on the way is filtered */
};

/* A first, cheap test for the names that a restriction mentions. */
struct name_summary {
    __u64 lengths;            /* a bit for the length of each such name, modulo 64 */
    __u64 has_affixes;        /* whether plan.affix_filter has to be asked too */
    __u32 short_lengths[256]; /* a bit for the length of each short name, by its first byte */
};

/* A write to these file systems changes the kernel, or has it run a program outside the sandbox. */
SHARED_INLINE _Bool is_kernel_interface(__u64 magic)
{
    switch (magic) {
    case PROC_SUPER_MAGIC:
    case SYSFS_MAGIC:
    case CGROUP_SUPER_MAGIC:
    case CGROUP2_SUPER_MAGIC:
    case BPF_FS_MAGIC:
    case BINFMTFS_MAGIC:
    case DEBUGFS_MAGIC:
    case TRACEFS_MAGIC:
    case SECURITYFS_MAGIC:
    case SELINUX_MAGIC:
    case 0x62656570: /* configfs */
    case EFIVARFS_MAGIC:
    case PSTOREFS_MAGIC:
    case 0x65735543: /* fusectl */
        return 1;
    default:
        return 0;
    }
}
