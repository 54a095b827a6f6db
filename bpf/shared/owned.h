/* The records of which sandbox or scope made a file or an IPC object. */
#pragma once

#include "bpf/shared/principal.h"

enum owned_kind {
    OWNED_INODE,
    OWNED_SIGNAL_SOURCE, /* an open file on which the task called fcntl(F_SETOWN) */
    OWNED_SHARED_MEMORY,
    OWNED_SEMAPHORES,
    OWNED_MESSAGE_QUEUE,
    OWNED_FOREIGN, /* an inode that the sandbox did not make, in a directory that it did make */
};

/* An inode's key stays the same when the kernel evicts the inode and reads it again. */
struct owned_key {
    __u64 address;         /* of an inode's super block, or of any other object itself */
    __u64 number;          /* the inode's number; for a terminal, the inode's address */
    __u32 generation;      /* the inode's i_generation */
    __u32 is_inode : 1;    /* if not, only `address` is set */
    __u32 foreign_to : 31; /* the sandbox's serial for OWNED_FOREIGN, else 0 */
};

enum owned_flag {
    OWNED_ENTRY = 1 << 0,     /* the task put it directly in a shared directory, such as /tmp */
    OWNED_TEMPORARY = 1 << 1, /* the clean-up removes it when the sandbox ends */
    OWNED_LINKED = 1 << 2,    /* foreign, but the task linked it: keep it only if no link is left */
};

/* S_ISVTX | S_IWOTH. The programs know a shared temporary directory by either bit. */
#define SHARED_DIRECTORY_MODE 01002

struct owned {
    struct principal owner; /* the task that made the object */
    __u32 slot;             /* the slot whose quota it counts against */
    __u32 serial;           /* that slot's serial at the time */
    __u32 links;            /* the inode's link count after the task's last link(2) */
    __u32 names[2];         /* hashes of its last two names, since overlayfs has no generations */
    __s32 ipc_id;           /* a System V object's id, or -1 */
    __u16 kind;             /* enum owned_kind */
    __u16 flags;            /* enum owned_flag */
};
