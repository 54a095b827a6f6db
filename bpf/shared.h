/* The types that the BPF programs and user space share, and the hashes that both must agree on. */
#pragma once

#include <linux/magic.h>
#include <linux/types.h>

#define SHARED_INLINE static inline __attribute__((always_inline, unused))

enum {
    SHORT_NAME = 32, /* every kernel keeps a name shorter than this inside its dentry */
    MAX_SANDBOXES = 2048,
    MAX_SCOPES = 32,
    MAX_SLOTS = MAX_SANDBOXES + MAX_SCOPES, /* the scopes' come last */
    POOLED_RINGS = 8,                       /* the first slots keep their ring between sandboxes */
    MAX_LAYERS = 40,                        /* policies that bind one task */
    MAX_NESTING = MAX_LAYERS - MAX_SCOPES,
    MAX_DEPTH = 2112, /* levels between a file and the anchor above it */
    MAX_ANCHORS = 96,
    MAX_INHERITED = 40, /* the standard streams and kept descriptors */
    ANCHOR_INDEX_BITS = 10,
    NAME_FILTER_BITS = 10,
    AFFIX_FILTER_BITS = 10,
    SCRATCH_TRIES = 4, /* a processor's own, then its neighbours' */
    OWNED_QUOTA = 32768,
    EVENT_TEXT_SIZE = 4352,
    CANARY_ERRNO = 130, /* EOWNERDEAD, which no real open or connect gives */
};

/* Entries that all sandboxes together may hold. Each map keeps as many again for the scopes. */
enum {
    PLAN_TABLES = 4, /* those of enum plan_table */
    NODE_ROOM = 1 << 18,
    PATTERN_ROOM = 1 << 15,
    ADDRESS_ROOM = 1 << 16,
};

/* Whose a task, socket or object is. All zeroes is an outsider. */
struct principal {
    __u64 sandbox;    /* the innermost sandbox's cgroup id */
    __u32 scopes;     /* a bit for each host scope */
    __u32 generation; /* of the host configuration that gave the bits their meaning */
};

/* The same values as enum file_effect, which documents them. */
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

/* What the rules say at one point of the tree. */
struct node {
    __u64 restricted; /* a bit for each rule with an `except` that applies here */
    __u64 excepted;   /* and for each one that is lifted here */
    __u32 effects;
    __u32 id;            /* the parent in its children's keys; 0 if it has none */
    __u32 patterns;      /* the first pattern for its entries, or 0 */
    __u32 deep_patterns; /* the first pattern for all that is beneath it, or 0 */
};

enum node_kind {
    NODE_CHILD,     /* parent: a node's id; name: name_hash */
    NODE_DEEP_NAME, /* parent: a pattern's index; name: name_hash */
    NODE_ANCHOR,    /* parent: an anchor's index. Holds the rules from above too */
    NODE_FILTERED,  /* parent: a name's length; name: its first word. Confirms the name filter */
    NODE_ABSTRACT,  /* name: name_hash of an abstract socket's name */
};

struct node_key {
    __u64 name;
    __u32 plan;
    __u32 parent : 28;
    __u32 kind : 4;
};

/* Patterns and network rules are lists, linked by index. */
struct list_key {
    __u32 plan;
    __u32 index;
};

/* Which of the patterns for any depth could restrict or lift something beneath a directory. */
struct reach {
    __u64 with_except; /* a bit for each rule with an `except` whose own pattern reaches here */
    __u32 others;      /* the list that holds the innermost of the rest, or 0 */
    __u32 unused;
};

struct pattern {
    struct node adds;
    struct reach reach; /* in the first of a deep list */
    __u32 next;
    __u32 length; /* 0 stands for all the NODE_DEEP_NAME nodes under this index */
    char glob[256];
};

enum file_right {
    RIGHT_READ = 1 << 0,
    RIGHT_WRITE = 1 << 1,
};

/* An inode that is known by its address. Whoever installed the plan holds it open. */
struct anchor {
    __u64 inode;
    __u64 mount;
    __u16 rule;      /* a restriction's place in the policy, counted from 1 */
    __u16 restricts; /* EFFECT_DENY or EFFECT_DENY_WRITE */
    __u8 index;
    __u8 ends_walk; /* else it is here only for a restriction that follows it under any name */
    __u8 fast_path; /* what holds beneath it, if no name on the way is in a filter */
};

enum plan_flag {
    PLAN_AUDIT = 1 << 0,
    PLAN_LOG_ALLOWED = 1 << 1,
    PLAN_LINKED_WRITES = 1 << 2,
    PLAN_UNPROVEN = 1 << 3,  /* the next open is the canary */
    PLAN_ABANDONED = 1 << 4, /* its holder died, so the anchors' addresses may be reused */
    PLAN_REMOVED_LINKS = 1 << 5,
    PLAN_LOOSE = 1 << 6, /* a scope whose daemon died: it goes by names alone */
};

/* The names that could set off a restriction, for one right. */
struct name_summary {
    __u64 lengths; /* a bit for each length of a whole name, modulo 64 */
    __u64 has_affixes;
    __u32 short_lengths[256]; /* the same for short names, by their first byte */
};

struct listening_ports {
    __u16 relay;
    __u16 dns[4]; /* UDP then TCP, for IPv4 and then for IPv6 */
};

struct plan {
    __u64 key;
    __u64 replacement; /* the key of the plan that a reload put in its place, or 0 */
    __u64 id;          /* the sandbox that it binds, or 0 */
    __u64 launcher;    /* its task, which stays in the cgroup that the sandbox came from */
    __u32 scope;       /* or the scope's bit, */
    __u32 born;        /* and the generation from which that bit has meant this scope */
    __u64 outer;       /* the sandbox around it, or 0 */
    __u32 serial;      /* in the keys of its nodes and lists, and in its events */
    __u32 slot;
    __u32 flags;
    __u32 anchor_seed;
    __u64 name_seed;
    __u64 excepts_that_deny;        /* the other rules with an `except` only take writing away */
    __u64 inherited[MAX_INHERITED]; /* inodes that may be opened again; 0 ends the list */
    __u8 inherited_rights[MAX_INHERITED];
    __u32 listen_rules;
    /* A scope's second gateway serves the tasks that other scopes bind too, and is bound by them.
     */
    struct listening_ports gateways[2];
    struct name_summary summary[2];            /* reading, writing */
    struct anchor anchors[MAX_ANCHORS];        /* the first is the root directory */
    __u8 anchor_index[1 << ANCHOR_INDEX_BITS]; /* counted from 1 */
    __u8 affix_filter[1 << AFFIX_FILTER_BITS]; /* enum file_right */
    __u64 name_filter[1 << NAME_FILTER_BITS];
};

/* Any other key in the plans' map is a cgroup's id. */
#define REPLACEMENT_KEY(serial) (1ULL << 62 | (serial))
#define SCOPE_KEY(generation, bit) (1ULL << 63 | (__u64)(generation) << 32 | (bit))
#define SCOPE_SERIAL (1U << 31)

SHARED_INLINE __u32 anchor_hash(__u32 inode_address, __u32 seed)
{
    return inode_address * seed >> (32 - ANCHOR_INDEX_BITS);
}

/* Feed it the seed plus the length, then each word of the name, padded with zeroes. */
SHARED_INLINE __u64 name_hash_step(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
    return hash ^ hash >> 29;
}

SHARED_INLINE __u64 name_filter_hash(__u64 first_word, __u32 length)
{
    __u64 hash = (first_word + length) * 0x9e3779b97f4a7c15ULL;
    return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15ULL;
}

SHARED_INLINE __u32 name_filter_cell(__u64 hash)
{
    return (__u32)(hash >> (64 - NAME_FILTER_BITS));
}

/* What stops reading stops writing too, so reading's bits include writing's. */
SHARED_INLINE __u64 name_filter_bits(__u64 hash, __u32 right)
{
    __u64 bits = 1ULL << (hash >> 48 & 63) | 1ULL << (hash >> 42 & 63);
    return right == RIGHT_READ ? bits | 1ULL << (hash >> 36 & 63) : bits;
}

/* outer is a name's first or last byte, and inner the one next to it. */
SHARED_INLINE __u32 affix_cell(__u32 outer, __u32 inner, __u32 is_suffix)
{
    return (is_suffix << 16 | outer << 8 | inner) * 0x9e3779b1U >> (32 - AFFIX_FILTER_BITS);
}

/* Writing to these changes the kernel, or has it run a program outside the sandbox. */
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

/* IPv4 is held v4-mapped. */
struct address {
    __be32 words[4];
};

struct prefix_key {
    __u32 bits; /* 64 for the two fields below, plus the prefix's */
    __u32 plan;
    __u32 is_ipv4;
    struct address address;
};

enum net_action {
    NET_ACTION_ALLOW = 1 << 0,
    NET_ACTION_GATEWAY = 1 << 1,
    NET_ACTION_DENY = 1 << 2,
};

enum net_protocol_bit {
    PROTOCOL_TCP = 1 << 0,
    PROTOCOL_UDP = 1 << 1,
};

/* A prefix's list goes on into that of the prefix around it. */
struct net_rule {
    __u32 next;
    __u32 route_base;
    __u32 route_mask;
    __u16 first_port;
    __u16 last_port;
    __u8 protocols;
    __u8 action;
};

#define GATEWAY_NETWORK 0x7f800000U /* 127.128.0.0/9 */
#define GATEWAY_NETMASK 0xff800000U
#define CANARY_ADDRESS 0x7ffffffeU

enum slot_state {
    SLOT_FREE,
    SLOT_HELD,
    SLOT_ABANDONED,
};

/* What must be known to clear a sandbox away. Its holder fills it in. */
struct slot_record {
    __u32 uid;
    __u32 gid;
    char name[64];
    char run_directory[64];
    char outer_cgroup[96]; /* within the sandboxes' tree, with a slash after it; or empty */
};

struct slot {
    __u32 state;
    __u32 serial;
    __u64 cgroup;
    __u64 lost;
    __u64 owned;
    __u64 holder; /* its task, and when that began */
    __u64 holder_start;
    __u32 holder_thread;
    __u32 reloads[2]; /* the serials of the last two replacements */
    __u32 entries[PLAN_TABLES];
    /* These two are true while they equal `serial`, so the next sandbox starts without them. */
    __u32 has_marks;   /* there are OWNED_FOREIGN records */
    __u32 lacks_marks; /* one did not fit, so no file is known to be the sandbox's own */
    struct slot_record record;
};

enum owned_kind {
    OWNED_INODE,
    OWNED_SIGNAL_SOURCE, /* a file whose SIGIO the task aimed */
    OWNED_SHARED_MEMORY,
    OWNED_SEMAPHORES,
    OWNED_MESSAGE_QUEUE,
    OWNED_FOREIGN, /* an inode that the sandbox did not make, in a directory that it did */
};

/* For an inode, an identity that outlasts the kernel's caches; otherwise just an address. */
struct owned_key {
    __u64 address;
    __u64 number;
    __u32 generation;
    __u32 is_inode : 1;
    __u32 foreign_to : 31; /* the sandbox's serial for OWNED_FOREIGN, else 0 */
};

enum owned_flag {
    OWNED_ENTRY = 1 << 0,     /* the task put it in a shared directory */
    OWNED_TEMPORARY = 1 << 1, /* to be removed when the sandbox ends */
    OWNED_LINKED = 1 << 2,    /* foreign, but the task made the name, so only a last link is kept */
};

/* S_ISVTX | S_IWOTH. The programs know a shared temporary directory by either bit. */
#define SHARED_DIRECTORY_MODE 01002

struct owned {
    struct principal owner;
    __u32 slot;
    __u32 serial;
    __u32 links;    /* how many hard links the task can account for */
    __u32 names[2]; /* hashes of its last two names, for file systems with no generations */
    __s32 ipc_id;
    __u16 kind;
    __u16 flags;
};

/* The same values as enum op. */
enum event_op {
    EVENT_READ,
    EVENT_WRITE,
    EVENT_EXEC,
    EVENT_CREATE,
    EVENT_REMOVE,
    EVENT_RENAME,
    EVENT_LINK,
    EVENT_ATTR,
    EVENT_CONNECT,
    EVENT_SEND,
    EVENT_LISTEN,
    EVENT_SOCKET,
    EVENT_DNS,
    EVENT_HTTP,
    EVENT_SIGNAL,
    EVENT_PTRACE,
    EVENT_SYSTEM,
};

/* What an event is about. */
enum subject {
    SUBJECT_FILE,
    SUBJECT_ADDRESS,
    SUBJECT_ABSTRACT_SOCKET,
    SUBJECT_PROCESS,     /* number: its pid */
    SUBJECT_SOCKET_KIND, /* number: family << 24 | type << 16 | protocol */
    SUBJECT_OUTSIDE_SOCKET,
    SUBJECT_IOCTL, /* number: the request */
    SUBJECT_SYSV_IPC,
    SUBJECT_MESSAGE_QUEUE,
    SUBJECT_KEYRING,
    SUBJECT_BPF,
    SUBJECT_PERF,
    SUBJECT_USER_NAMESPACE,
    SUBJECT_MOUNT,
    SUBJECT_MODULE,
    SUBJECT_IO_URING,
    SUBJECT_KERNEL_LOG,
    SUBJECT_CGROUP,
    SUBJECT_CAPABILITY, /* number: which */
    SUBJECT_CONTROL_SOCKET,
    SUBJECT_CORE_LIMIT,
    SUBJECT_OUTSIDE_PORT, /* number: the port */
    SUBJECT_IP_OPTIONS,
    SUBJECT_QUOTA,
    SUBJECT_COUNT,
};

/* Why, where the policy's rules alone do not explain it. */
enum cause {
    CAUSE_RULES,
    CAUSE_TOO_DEEP,
    CAUSE_UNREACHABLE,
    CAUSE_KERNEL_FILES,
    CAUSE_OUTSIDE_PROCESS,
    CAUSE_NEVER,
    CAUSE_MOVE,
    CAUSE_NO_LISTENER,
    CAUSE_COUNT,
};

enum fact {
    FACT_OWN = 1 << 0,
    FACT_PUBLIC = 1 << 1,
    FACT_OTHER_LINKS = 1 << 2,
    FACT_CUT = 1 << 3, /* the path's top is missing */
    FACT_PROBE = 1 << 4,
};

/*
 * Text follows it: for a file, each name from the file upward with a NUL after it; for a rename or
 * link, then the destination's.
 */
struct event {
    __u64 boot_ns;
    __u32 serial;
    __u32 pid;
    __u32 uid;
    __u32 number;
    __u32 rule; /* of an anchor's restriction, or 0 */
    __u16 mode;
    __u16 port;
    __u16 text_length[2];
    __u8 facts[2];
    __u8 op;
    __u8 subject;
    __u8 cause;
    __u8 refused;
    __u8 is_audit;
    __u8 protocol;
    char comm[16];
    struct address address;
};

enum control_command {
    CONTROL_SET_ROOT,     /* fd: the cgroup that holds the sandboxes; scratch_count */
    CONTROL_CLAIM,        /* record -> slot, serial */
    CONTROL_ADOPT,        /* slot: take over an abandoned one */
    CONTROL_BIND,         /* slot, fd: its cgroup -> number */
    CONTROL_ABANDON,      /* leave the held slot for a later run to clear */
    CONTROL_RELEASE,      /* slot */
    CONTROL_FIND_DEAD,    /* abandon the slots of holders that died unnoticed */
    CONTROL_TAKE_LOST,    /* slot -> number */
    CONTROL_NEXT_SERIAL,  /* -> serial */
    CONTROL_BEGIN_RELOAD, /* slot -> serial */
    CONTROL_REPLACE,      /* slot, number: the replacement's key */
    CONTROL_RESET_SLOT,   /* slot: for a new scope */
    CONTROL_BECOME_DAEMON,
    CONTROL_BIND_CHILDREN, /* number: scopes; serial: their generation */
    CONTROL_IDENTIFY,      /* fd -> object */
    CONTROL_FIND_RING,     /* slot -> number: its ring's id, or 0 */
    CONTROL_RESERVE,       /* slot, usage.own -> the rest of usage */
};

/* Entries in each table: one sandbox's, those of its user's sandboxes, and those of all. */
struct table_usage {
    __u32 own[PLAN_TABLES];
    __u32 user[PLAN_TABLES];
    __u32 all[PLAN_TABLES];
};

struct object_identity {
    __u64 inode;
    __u64 mount;
    struct owned_key key;
};

/* The argument and result of the control program. */
struct control {
    __u32 command;
    __u32 slot;
    __u32 serial;
    __u32 unused;
    __s32 fd;
    __u32 scratch_count;
    __u64 number;
    struct object_identity object;
    struct table_usage usage;
    struct slot_record record;
};

/* A variable in a section named so is pinned, like a map, under the rest of that name. */
#define SHARED_DATA ".data."

/* Ids in the kernel's BTF, or 0 before Linux 6.2, which brought bpf_rdonly_cast. */
struct castable_types {
    __u32 dentry;
    __u32 inode;
    __u32 super_block;
    __u32 task;
};

struct globals {
    __u64 root_cgroup;
    __u64 owned;
    __u32 root_level;
    __u32 last_serial;
    __u32 abandoned;
    __u32 scratch_count;
    __u32 daemon_thread;
    __u32 hooks_have_run;
    __u32 slots_ever_held;
    __u32 sandboxes; /* slots that are claimed and not yet released */
};

enum matcher_kind {
    MATCHER_ALL,
    MATCHER_USER,
    MATCHER_CGROUP, /* name_hash_step over the cgroup_name hashes of its path */
    MATCHER_UNIT,   /* the hash of its name */
};

struct matcher_key {
    __u64 value;
    __u32 generation;
    __u32 kind;
};

/* A bit for each scope. */
struct matcher {
    __u32 matches;
    __u32 exempts;
};

enum {
    MAX_CGROUP_LEVELS = 12,
    CGROUP_NAME_WORDS = 32,
};

/* One generation of the host configuration. Its masks have a bit for each scope. */
struct host {
    __u64 seed;
    __u32 generation;
    __u32 active;
    __u32 enforced;
    __u32 named; /* those with a gateway */
    __u32 born[MAX_SCOPES];
    __u64 identity[MAX_SCOPES]; /* a hash of the scope's name and match, for the next daemon */
};

enum mark_flag {
    MARK_DAEMON = 1 << 0,   /* the daemon and all that it starts are never confined */
    MARK_STARTING = 1 << 1, /* systemd's child, which has not yet become its unit's program */
};

/* What a task takes with it through sudo, setuid programs and moves between cgroups. */
struct mark {
    __u64 cgroup; /* these three say when the rest must be worked out again */
    __u32 uid;
    __u32 generation;
    __u32 origin; /* the first uid but 0 in its line of descent */
    __u32 member; /* the scopes that have ever matched it */
    __u32 cgroup_exempts;
    __u32 bound; /* the members that no exemption lifts */
    __u32 flags;
    /* A scope's gateway is bound by other scopes through its sockets alone. */
    __u32 gateway_generation;
    __u32 gateway_scopes;
    __u32 gateway_scopes_of_children;
};
