/* Unix sockets that have a path. The address is followed by zeroes. Functions give 0 or -errno. */
#pragma once

#include "init/network/peer.h"

/* Checks the file that the path leads to, and makes the address lead to that file alone. */
int socket_file_check(const struct caller *caller, enum op op, struct peer *peer);
int socket_file_bind(const struct caller *caller, const struct task_socket *socket,
                     const struct peer *name);
