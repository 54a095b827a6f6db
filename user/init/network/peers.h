/* Which addresses a task's sockets may use, checked on init's own copy of each. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "init/caller.h"

/* Init's descriptor for a task's socket. */
struct task_socket {
    int fd;
    int family;
    int type;
};

struct peer {
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_storage room;
    };
    socklen_t length;
    int file; /* the socket file that was checked, to which the address now leads; or -1 */
};

int peer_read(const struct caller *caller, uint64_t address, uint64_t length, struct peer *out);
/* 0 if the socket may connect or send there. Logs the decision. */
int peer_check(const struct caller *caller, const struct task_socket *socket, enum op op,
               struct peer *peer);
/* Binds a unix socket, and records the name as the sandbox's own. */
int peer_bind(const struct caller *caller, const struct task_socket *socket, struct peer *name);
/* The network programs follow the cgroup that a socket was made in, so they miss an outsider's. */
bool peer_is_own_socket(const struct task_socket *socket);
int peer_refuse_outside_socket(const struct caller *caller, enum op op);
void peer_release(struct peer *peer);
