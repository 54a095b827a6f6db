/* A plan is one policy, compiled for the kernel. Its tables are entries in maps that all share. */
#pragma once

#include "bpf/shared/files.h"
#include "bpf/shared/limits.h"
#include "bpf/shared/network.h"

/* The canary is a call that must fail before a command starts, to show that the hooks work. */
enum {
    CANARY_ERRNO = 130 /* EOWNERDEAD, which no real open(2) or connect(2) returns */
};

enum plan_flag {
    PLAN_AUDIT = 1 << 0,         /* log denials, but let the calls succeed */
    PLAN_LOG_ALLOWED = 1 << 1,   /* log allowed calls too */
    PLAN_LINKED_WRITES = 1 << 2, /* a file with hard links that others made may be changed */
    PLAN_UNPROVEN = 1 << 3,      /* the next open(2) is the canary */
    PLAN_ABANDONED = 1 << 4,     /* its holder died and the anchors may be stale: deny all */
    PLAN_REMOVED_LINKS = 1 << 5, /* a task has removed one name of a file that has others */
    PLAN_LOOSE = 1 << 6,         /* its daemon has died: ignore anchors, match by name */
    PLAN_STAYS = 1 << 7,         /* the launcher's child is the spawner of many commands */
    PLAN_LOG_CHANGES = 1 << 8,   /* log allowed changes to files, for a snapshot */
};

/* How the programs tell a container's own tasks from its runtime's, which share its cgroup. */
struct container_entry {
    __u64 adopts_before;   /* a task that started before this CLOCK_MONOTONIC time is its own */
    __u32 mount_namespace; /* the inode number of its mount namespace */
    __u32 runtime_root;    /* the id of the mount that is the root there until pivot_root(2) */
};

struct plan {
    __u64 key;         /* its own key in the `plans` map */
    __u64 replacement; /* the key of the plan that a reload put in its place, or 0 */
    __u64 id;          /* the sandbox's cgroup id, a CONTAINER_KEY, or 0 for a scope */
    __u64 launcher;    /* the address of the launcher's task, which is outside the sandbox */
    __u32 scope;       /* the scope's bit, or 0 for a sandbox */
    __u32 born;        /* the generation since which that bit has meant this scope */
    __u64 outer;       /* the id of the sandbox around this one, or 0 */
    __u32 serial;      /* tells its entries in the shared maps from those of other plans */
    __u32 slot;        /* its index in the `slots` and `rings` maps */
    __u32 flags;       /* enum plan_flag */
    __u32 anchor_seed; /* chosen so that no two anchors collide in anchor_index */
    __u64 name_seed;   /* random, so that a task cannot choose names whose hashes collide */
    /* A bit for each rule with an `except` that is a `deny`. The others are `deny_write`. */
    __u64 excepts_that_deny;
    /* The addresses of the inodes behind the command's descriptors, ended by a 0. */
    __u64 inherited[MAX_INHERITED];
    __u8 inherited_rights[MAX_INHERITED]; /* enum file_right: how each may be opened again */
    struct container_entry container;     /* only under a CONTAINER_KEY */
    __u32 listen_rules;                   /* the index of the first rule for listening, or 0 */
    /* Only a scope has a second: it serves tasks that are in other scopes too, and obeys those. */
    struct listening_ports gateways[2];
    struct name_summary summary[2];            /* for reading, and for writing */
    struct anchor anchors[MAX_ANCHORS];        /* the first is the root directory */
    __u8 anchor_index[1 << ANCHOR_INDEX_BITS]; /* by anchor_hash: an anchor's index + 1, or 0 */
    __u8 affix_filter[1 << AFFIX_FILTER_BITS]; /* by affix_cell: rights that a glob may restrict */
    __u64 name_filter[1 << NAME_FILTER_BITS];  /* a Bloom filter of the names in restrictions */
};

/* Keys in the `plans` map. Any other key is a sandbox's cgroup id. */
#define REPLACEMENT_KEY(serial) (1ULL << 62 | (serial))
/* The plan under this key has no rules, and always a replacement. */
#define CONTAINER_KEY(cgroup) (1ULL << 61 | (cgroup))
#define SCOPE_KEY(generation, bit) (1ULL << 63 | (__u64)(generation) << 32 | (bit))
/* This bit is set in the serials of scopes' plans, and in no others. */
#define SCOPE_SERIAL (1U << 31)

/* For a plan's `id` or a principal's `sandbox`. */
SHARED_INLINE _Bool is_container(__u64 id)
{
    return id & CONTAINER_KEY(0);
}
