/* The sandbox as init knows it. Once commands run, only `rules` changes. */
#pragma once

#include <sys/resource.h>

#include "engine/landlock/protocol.h"
#include "log/decision.h"

struct init {
    struct init_options options;
    /* Replaced whole by an update. The old ones are never freed, since a call may still use them.
     */
    const struct init_rules *_Atomic rules;
    struct shared_state *shared;
    int proc;    /* O_PATH: /proc */
    int own_fds; /* O_PATH: init's /proc/self/fd */
    int queues;  /* INIT_QUEUES, or -1 */
    pid_t group; /* the launcher's process group, for commands to join; 0 if init is in it too */
    /* That group has no id in a pid namespace, so the command can only inherit it from init. */
    bool leaves_group_later;
    int ruleset;              /* Landlock's, for commands; -1 before the first and in audit mode */
    unsigned conditions;      /* enum call_condition */
    bool holds_dumps;         /* the limit on core dumps is 1, and tasks may not change it */
    struct rlimit file_limit; /* the caller's, which commands get back */
};
