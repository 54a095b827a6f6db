/*
 * Sockets where pidfd_getfd(2) is refused. The broker makes each one, and keeps a copy until it is
 * connected or listens. A sweep closes the copies of those that the tasks have closed before then.
 *
 * The broker cannot pass a task's descriptors on, so sendmsg(2) must run unchecked, and no task may
 * have a socket that a message can aim. In place of a UDP socket it gets a stand-in: one end of a
 * SOCK_SEQPACKET pair, whose datagrams the broker relays to and from the real socket.
 */
#pragma once

#include "init/network/task_socket.h"

/* Keeps a copy of a new socket. 0 or -errno. */
int kept_add(int socket);
/* Takes a new UDP socket, and gives its stand-in or -errno. `flags` is 0 or SOCK_NONBLOCK. */
int kept_add_stand_in(int real, int flags);
/* Closes the copy, if there is one, so that the task's close(2) is the last. */
void kept_release(const struct task_socket *socket);
/* The same, once a connection that is in progress has been made. */
void kept_release_when_connected(const struct task_socket *socket);
/* Sweeps at once, since a copy may hold an address. True if it closed any. */
bool kept_sweep_now(void);

/* As network_tend and network_wait_fd. */
void kept_tend(void);
int kept_wait_fd(void);
