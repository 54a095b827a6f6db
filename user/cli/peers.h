/*
 * The client's side of control sockets. Anyone can listen under such a name, so a peer counts only
 * if the kernel shows it to hold the daemon's lock, or to be the parent of a sandbox's process.
 */
#pragma once

#include "sandbox/control.h"

struct peer {
    char *address;     /* the abstract socket's name */
    const char *name;  /* a valid one or CONTROL_DAEMON; points into the address */
    pid_t claimed_pid; /* from the address, which anyone can choose */
};

/* A process with a child in a sandbox that it is not in itself. */
struct sandbox_parent {
    pid_t pid;
    char *cgroup; /* the sandbox's, on the bpf engine; else NULL */
    pid_t init;   /* that child, on the landlock engine; else 0 */
};

struct peers {
    VECTOR(struct peer) listed; /* in this network namespace, and not yet verified */
    VECTOR(struct sandbox_parent) parents;
    pid_t daemon; /* -1 if there is none, or the caller is not root */
};

int peers_find(struct peers *out, struct error *error);
void peers_free(struct peers *peers);
bool peer_is_daemon(const struct peer *peer);
/*
 * Gives a connection, or -errno: -ESRCH for an impostor, and -EPERM unless it is the caller's own
 * or the caller is root.
 */
int peers_connect(const struct peers *peers, const struct peer *peer);
/* Kills the tasks of a launcher's sandbox without asking it. Needs root. 0 or -errno. */
int peers_kill_sandbox(const struct peers *peers, struct ucred launcher);
