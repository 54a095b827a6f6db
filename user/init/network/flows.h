/* The peers that have written to the sandbox's UDP sockets, and so may be answered. */
#pragma once

#include "base/socket_lookup.h"

/*
 * Call it before a task sends from this port to what may be this machine. A task can forge its
 * source address but not its port, so a datagram from such a port earns no answer.
 */
void flows_distrust_port(uint16_t port);
/* `socket` is a cookie. */
void flows_add(uint64_t socket, const struct endpoint *peer);
bool flows_have(uint64_t socket, const struct endpoint *peer);
