/*
 * How a launcher gets the privileged part of the bpf engine. Root calls engine/privileged/ itself
 * (local.c). Anyone else stays unprivileged and asks bpfsbx-helper (remote.c), which sees only the
 * compiled plan, and never a policy, a log or an environment.
 */
#pragma once

#include "base/account.h"
#include "engine/bpf/plan.h"
#include "engine/bpf/support.h"
#include "engine/helper/clone.h"
#include "engine/helper/protocol.h"
#include "engine/privileged/cgroup.h"
#include "engine/privileged/ring.h"

struct helper_listener {
    event_fn *on_event;
    void (*on_lost)(void *context, uint64_t count);
    void *context;
};

struct helper;

struct helper_methods {
    int (*limit)(struct helper *helper, enum cgroup_limit kind, uint64_t value,
                 struct error *error);
    /* Takes the plan. A second one replaces the first. */
    int (*install)(struct helper *helper, struct compiled_plan *plan, struct error *error);
    /*
     * Calls `run` in a child that is in the sandbox, and gives its pid. The child may borrow the
     * caller's memory, as after vfork(2). The files replace those of any earlier command, and the
     * caller still calls inherited_files_close.
     */
    pid_t (*start)(struct helper *helper, struct inherited_files *files, child_fn *run,
                   void *context, struct error *error);
    /* Passes on waiting events. 1 if more may wait, 0 if not, or -errno if the helper is gone. */
    int (*drain)(struct helper *helper);
    /* The same, for every event so far, even those that the other side is still gathering. */
    void (*flush)(struct helper *helper);
    /* Ends all that runs, passes on the last events, removes the sandbox and frees the helper. */
    struct limit_counts (*close)(struct helper *helper);
};

struct helper {
    const struct helper_methods *methods;
    struct helper_listener listener;
    bool is_proven; /* a process in the sandbox has seen the hooks refuse the canary */
    int fd;         /* readable when there is something to drain */
};

/* Takes the first way that works: as root, through the daemon, through sudo. */
int helper_open(const struct slot_record *record, struct helper **out, struct error *error);
/* Never calls sudo, and fails at little cost where the bpf engine cannot be had. */
int helper_open_if_ready(const struct slot_record *record, struct helper **out,
                         struct error *error);
int helper_open_local(const struct slot_record *record, struct helper **out, struct error *error);
/* Takes the socket. */
int helper_open_remote(int socket, const struct slot_record *record, struct helper **out,
                       struct error *error);

/* Starts a helper through sudo. Gives the socket to it, or -errno. */
int helper_start_with_sudo(struct error *error);
/* Gives its path, or NULL and the reason that it is of no use. */
const char *helper_find_sudo(struct error *error);

/* A connection to the daemon, or -errno. */
int helper_connect_to_daemon(void);

#define DAEMON_LOCK DAEMON_DIRECTORY "/daemon.lock"
