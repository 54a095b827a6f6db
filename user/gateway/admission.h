/* Which local sockets the gateway serves, where it has a ticket. See struct gateway_ticket. */
#pragma once

#include "base/socket_lookup.h"
#include "gateway/gateway.h"

/* Call it before the seccomp filter is installed. */
void admission_set_up(const struct gateway *gateway);
/* Reads the ticket from a new connection. Its listener has TCP_DEFER_ACCEPT, so it has arrived. */
bool admission_of_connection(const struct gateway *gateway, int fd);
/* Whether to answer a datagram. One that holds the ticket admits its sender, and gets no answer. */
bool admission_of_datagram(const struct gateway *gateway, int fd, const struct sockaddr *sender,
                           const uint8_t *bytes, size_t length);
