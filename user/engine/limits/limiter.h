/* Limits for an engine that has no cgroup of its own: the ways to get one, the cheapest first. */
#pragma once

#include "engine/limits/cgroup.h"
#include "policy/model.h"

enum limiter_way {
    LIMITER_NONE,
    LIMITER_DIRECT,  /* this process may write the tree above its own cgroup */
    LIMITER_SYSTEMD, /* the user's service manager makes a scope */
    LIMITER_DAEMON,
    LIMITER_SUDO,
};

struct limiter {
    enum limiter_way way;
    limit_kinds kinds;    /* what that way can enforce */
    limit_kinds absent;   /* those whose controllers the whole tree lacks */
    struct error why_not; /* for the others */
    bool would_use_sudo;  /* it was forbidden to, and that was the only way left */
    int tree;
    int helper; /* the socket to it, or -1 */
    struct limit_place place;
    struct limit_cgroup cgroup;
};

/*
 * Finds a way, and takes none whose cgroup the policy lets the task write. The policy may be NULL.
 * Call it before this process is a subreaper, or it would inherit a helper that sudo starts.
 */
struct limiter *limiter_open(limit_kinds wanted, const struct policy *policy, bool may_use_sudo);
/* Moves a child into a cgroup with these limits, and lists those that cannot be enforced. */
void limiter_apply(struct limiter *limiter, const struct limit_values *values, pid_t child,
                   string_list *unenforceable);
/* Why a limit that is not among `kinds` cannot be enforced. */
char *limiter_explain(const struct limiter *limiter, enum cgroup_limit kind);
/* Adds a line with that reason for each of these limits. */
void limiter_list(const struct limiter *limiter, limit_kinds kinds, string_list *unenforceable);
/* Kills what is left in the cgroup, removes it and frees the limiter. */
struct limit_counts limiter_close(struct limiter *limiter);
