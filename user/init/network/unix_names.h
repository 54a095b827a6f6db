/* Unix sockets: the sandbox's own, and the outside ones that a rule names. */
#pragma once

#include "init/network/peer.h"

/* Gives 0 if the socket may connect or send there, or -errno, and logs the decision. */
int unix_check(const struct caller *caller, const struct task_socket *socket, enum op op,
               struct peer *peer);
/* Binds the socket, and records the name as the sandbox's own. */
int unix_bind(const struct caller *caller, const struct task_socket *socket,
              const struct peer *name);
/* Records the socket's abstract name, if it has one. The kernel may give it one when it sends. */
void unix_claim_abstract(const struct task_socket *socket);
