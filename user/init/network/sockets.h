/* The socket calls that init makes for a task. Each gives the call's result, or -errno. */
#pragma once

#include "init/peers.h"

long sockets_make(struct caller *caller);
long sockets_use(struct caller *caller);
/* sendto, sendmsg and sendmmsg. */
long sockets_send(struct caller *caller, const struct task_socket *socket);
