/*
 * Host scopes: which tasks each one matches. Each load of the host configuration is a generation,
 * and gives every scope a bit. The masks here hold those bits.
 */
#pragma once

#include <linux/types.h>

#include "bpf/shared/limits.h"

/* What `value` means in a matcher's key. */
enum matcher_kind {
    MATCHER_ALL,    /* 0 */
    MATCHER_USER,   /* a uid */
    MATCHER_CGROUP, /* name_hash_step over the hashes of the names in a cgroup's path */
    MATCHER_UNIT,   /* the hash of a systemd unit's name */
    MATCHER_NONE,   /* 0. No task has it: a scope of containers binds each by a plan of its own */
};

struct matcher_key {
    __u64 value;      /* see enum matcher_kind */
    __u32 generation; /* of the configuration that it belongs to */
    __u32 kind;       /* enum matcher_kind */
};

struct matcher {
    __u32 matches; /* the scopes that take in a task with this key */
    __u32 exempts; /* the scopes that exempt it */
};

enum {
    MAX_CGROUP_LEVELS = 12, /* levels of a cgroup's path that are matched */
    CGROUP_NAME_WORDS = 32, /* 8-byte words in the longest name of a cgroup */
};

/* One generation of the host configuration. */
struct host {
    __u64 seed;                 /* for the hashes of cgroups' and units' names */
    __u32 generation;           /* its number, which is never 0 */
    __u32 active;               /* the scopes that exist */
    __u32 enforced;             /* those that are not in audit mode */
    __u32 named;                /* those with a gateway */
    __u32 born[MAX_SCOPES];     /* the generation since which each bit has had its meaning */
    __u64 identity[MAX_SCOPES]; /* a hash of each scope's name and match, for the next daemon */
};

enum mark_flag {
    MARK_DAEMON = 1 << 0,   /* the daemon and all that it starts are never confined */
    MARK_STARTING = 1 << 1, /* a child of systemd that has not yet executed its unit's program */
};

/* A task's scopes. It keeps them through sudo, setuid programs and moves between cgroups. */
struct mark {
    /* The rest is computed again when one of these three has changed. */
    __u64 cgroup;     /* the id of the task's cgroup */
    __u32 uid;        /* its real user id */
    __u32 generation; /* of the host configuration */

    __u32 origin;          /* the first uid other than 0 among its ancestors and itself */
    __u32 member;          /* the scopes that have ever matched it or an ancestor */
    __u32 cgroup_exempts;  /* the scopes that exempt its cgroup */
    __u32 bound;           /* the scopes in force: `member` without those that exempt it */
    __u16 flags;           /* enum mark_flag */
    __u16 container_level; /* the depth of the cgroup of the container that binds it, or 0 */

    /* Other scopes apply to a scope's gateway only through the sockets that it makes. */
    __u32 gateway_generation;         /* the generation of the next two masks */
    __u32 gateway_scopes;             /* the scopes that apply to this task's sockets */
    __u32 gateway_scopes_of_children; /* those that its children add to gateway_scopes */
};
