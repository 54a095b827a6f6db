/* The commands of the control program, which user space runs with BPF_PROG_TEST_RUN. */
#pragma once

#include "bpf/shared/owned.h"
#include "bpf/shared/slot.h"

/* Each comment names the fields of struct control that go in, and after "->" those that come out.
 */
enum control_command {
    CONTROL_SET_ROOT,     /* fd: the cgroup that holds the sandboxes; scratch_count */
    CONTROL_CLAIM,        /* record -> slot, serial */
    CONTROL_ADOPT,        /* slot: take over an abandoned one */
    CONTROL_BIND,         /* slot, fd: its cgroup -> number */
    CONTROL_ABANDON,      /* leave the held slot for a later run to clear */
    CONTROL_RELEASE,      /* slot */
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
    /* number: a plan's key; index, fd, rights: an inherited file. An fd of -1 empties the list */
    CONTROL_INHERIT,
    CONTROL_BIND_CONTAINER, /* slot, number: its CONTAINER_KEY */
    /* slot. A `number` of 1 adopts every task in the container's cgroup, and 0 no later one. */
    CONTROL_ADOPT_TASKS,
};

/* Entries in each of the plans' shared maps. */
struct table_usage {
    __u32 own[PLAN_TABLES];  /* those of one sandbox */
    __u32 user[PLAN_TABLES]; /* those of all its user's sandboxes */
    __u32 all[PLAN_TABLES];  /* those of all sandboxes */
};

/* How the programs know an open file. */
struct object_identity {
    __u64 inode;          /* the address of its struct inode */
    __u64 mount;          /* the address of its struct vfsmount */
    struct owned_key key; /* its key in the `owned` map */
};

/* The argument and result of the control program. */
struct control {
    __u32 command;                 /* enum control_command */
    __u32 slot;                    /* an index in the `slots` map */
    __u32 serial;                  /* a plan's serial, or a generation */
    __u16 index;                   /* a place in plan.inherited */
    __u16 rights;                  /* enum file_right */
    __s32 fd;                      /* a descriptor of the calling process */
    __u32 scratch_count;           /* the size of the `scratches` map */
    __u64 number;                  /* its meaning depends on the command */
    struct object_identity object; /* of the file behind `fd` */
    struct table_usage usage;      /* for CONTROL_RESERVE */
    struct slot_record record;     /* for CONTROL_CLAIM */
};
