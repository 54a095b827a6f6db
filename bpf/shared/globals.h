/* The programs' global variables. */
#pragma once

#include <linux/types.h>

/* A variable in a section with this prefix is pinned, like a map, under the rest of the name. */
#define SHARED_DATA ".data."

/* Type ids in the kernel's BTF. They are for bpf_rdonly_cast, which Linux 6.2 added. */
struct castable_types {
    __u32 dentry;      /* struct dentry */
    __u32 inode;       /* struct inode */
    __u32 super_block; /* struct super_block */
    __u32 task;        /* struct task_struct */
    __u32 path;        /* struct path */
    __u32 file;        /* struct file */
};

struct globals {
    __u64 root_cgroup;     /* the id of the cgroup that holds all sandboxes */
    __u64 owned;           /* records in the `owned` map */
    __u32 root_level;      /* the depth of root_cgroup in the cgroup tree */
    __u32 last_serial;     /* the counter from which serials are made */
    __u32 abandoned;       /* slots in the state SLOT_ABANDONED */
    __u32 scratch_count;   /* the size of the `scratches` map */
    __u32 daemon_thread;   /* the daemon's thread id, or 0 */
    __u32 hooks_have_run;  /* set by an LSM hook, which shows that the kernel calls them */
    __u32 slots_ever_held; /* a search of the sandboxes' slots can stop at this index */
    __u32 sandboxes;       /* slots that are claimed and not yet released */
    __u32 container_slots; /* how many of the containers' slots have ever been used */
};
