/*
 * Each sandbox and scope has a slot for what outlasts a reload. A sandbox's holder is the thread
 * that claimed its slot, and that keeps its anchors open.
 */
#pragma once

#include <linux/types.h>

#include "bpf/shared/limits.h"

enum slot_state {
    SLOT_FREE,
    SLOT_HELD,
    SLOT_ABANDONED, /* the holder is gone, and a later run must clean up */
};

/* What a later run needs to clean up after a sandbox. The holder fills it in. */
struct slot_record {
    __u32 uid;              /* the user who owns the run directory and is charged for entries */
    __u32 gid;              /* that user's group */
    char name[64];          /* of the sandbox's cgroup */
    char run_directory[64]; /* an absolute path */
    char outer_cgroup[96];  /* within the sandboxes' tree, with a slash after it; or empty */
};

struct slot {
    __u32 state;                /* enum slot_state */
    __u32 serial;               /* new for each sandbox that takes the slot */
    __u64 cgroup;               /* the sandbox's cgroup id, which is its plan's key */
    __u64 lost;                 /* events that did not fit in the ring */
    __u64 owned;                /* its records in the `owned` map */
    __u64 holder;               /* the address of the holder's task, or 0 */
    __u32 reloads[2];           /* the serials of the last two replacement plans, newest first */
    __u32 entries[PLAN_TABLES]; /* what it has reserved in each shared map */
    /* These two are true while they equal `serial`, so the next sandbox starts without them. */
    __u32 has_marks;   /* it has OWNED_FOREIGN records */
    __u32 lacks_marks; /* one of those did not fit, so no file is known to be the sandbox's own */
    struct slot_record record;
};
