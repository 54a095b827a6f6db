/* How one sandbox is confined. The launcher chooses it from the policy and from what it may do. */
#pragma once

#include <stdbool.h>

struct landlock_mode {
    int abi;             /* Landlock's */
    bool has_broker;     /* false with --best-effort where the process has a seccomp listener */
    bool has_namespaces; /* its own pids, IPC objects and /proc */
    bool can_copy_fds;   /* pidfd_getfd(2) works, which Docker's default profile refuses */
    bool has_gateway;    /* at the start; an update may bring one later */
    bool sees_arrivals;  /* accept(2) goes to the broker: in audit mode, and with `listen` rules */
    bool audit;          /* no Landlock and no namespaces: the broker logs and refuses nothing */
    bool brokers_reads;  /* else Landlock alone judges an open for reading */
};

/*
 * Landlock cannot tell a task's entries in /tmp from those of others, so without the broker it
 * needs directories of its own there. With the broker, the task sees the machine's.
 */
static inline bool landlock_has_private_temp(const struct landlock_mode *mode)
{
    return mode->has_namespaces && !mode->brokers_reads;
}
