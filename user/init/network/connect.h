/* Connecting a task's socket. */
#pragma once

#include "init/network/peer.h"

/* Checks the address and connects. Gives what connect(2) is to return. */
int connect_checked(struct caller *caller, const struct task_socket *socket, struct peer *peer);
