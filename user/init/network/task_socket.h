/* Init's own descriptor for a task's socket, so that the one that is checked is the one used. */
#pragma once

#include "init/caller.h"
#include "init/network/records.h"

enum {
    /* From task_socket_open without pidfd_getfd(2): it is a socket, but init has no copy. */
    SOCKET_NOT_KEPT = 1
};

struct task_socket {
    int fd;       /* for a stand-in, the UDP socket that it stands for */
    int stand_in; /* a copy of the stand-in that the task holds, or -1 */
    int family;
    int type;
    /* The sandbox did not make it, and it is not a unix socket. It may get no new destination. */
    bool is_from_outside;
    struct socket_record record; /* a copy, whose descriptors are not to be used */
};

#define AUTO_SOCKET AUTO(task_socket_close)

/* Opens the call's first argument. Gives 0, SOCKET_NOT_KEPT or -errno. */
int task_socket_open(const struct caller *caller, struct task_socket *out);
void task_socket_close(struct task_socket *socket);

static inline bool task_socket_is_internet(const struct task_socket *socket)
{
    return socket->family == AF_INET || socket->family == AF_INET6;
}

/* Whether a call with these MSG_ flags may wait. */
bool task_socket_blocks(const struct task_socket *socket, int flags);
/* SO_SNDTIMEO or SO_RCVTIMEO in milliseconds, or 0 for none. */
uint64_t task_socket_timeout(const struct task_socket *socket, int option);
/* Logs the use of a socket from outside. Gives -EACCES, or 0 in audit mode. */
int task_socket_refuse(const struct caller *caller, enum op op);
/* For SOCKET_NOT_KEPT: the socket is connected or listens, and `error` is the kernel's answer. */
long task_socket_answer_unkept(const struct caller *caller, const struct task_socket *socket,
                               enum op op, int error);

/* Whether no other task can replace the caller's descriptors. Ask before opening the socket. */
bool caller_owns_fd_table(const struct caller *caller);
/* Whether the broker is the one that checks these, from the arguments of socket(2). */
bool socket_kind_is_allowed(int family, int type, int protocol);
