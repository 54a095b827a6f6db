/*
 * The landlock engine has no cgroup, so its sandboxes are found in /proc. Their tasks are the
 * descendants of a process called bpfsbx-init, which is their subreaper. Any program can take that
 * name, so it may cost a process trust and never earns it any.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct process_status {
    pid_t parent; /* 0 if it is outside this pid namespace */
    uid_t uid;    /* the effective one */
    bool is_init;
    bool is_zombie;
    bool has_no_new_privs;
};

/* False if the process is gone or hidden. */
bool process_status_read(pid_t pid, struct process_status *out);
/* Whether it is an init or descends from one. True as well if that cannot be told. */
bool init_tree_holds(pid_t pid);
/* Kills an init and its descendants, but only those that run as `uid`. Gives 0 or -errno. */
int init_tree_kill(pid_t init, uid_t uid);
