/* Kills a cgroup's tasks if this process dies, for a launcher that is its own helper. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* All zeroes is one that is not running. */
struct watchdog {
    pid_t pid;
    int owner; /* a pidfd of this process */
    int cgroup;
    void *stack;
};

/* Call with signals blocked. The watchdog must not move, and the cgroup must stay open. */
int watchdog_start(struct watchdog *watchdog, int cgroup, struct error *error);
void watchdog_stop(struct watchdog *watchdog);
