/*
 * Where a client's socket is, and whether the gateway serves it if it has a ticket. See struct
 * gateway_ticket.
 */
#pragma once

#include "gateway/gateway.h"

struct arrival {
    struct gateway_client client;
    uint16_t asked_port; /* that the task connected to, as a route for any port tells it; or 0 */
};

/* Call it before the seccomp filter is installed. */
void admission_set_up(void);
/*
 * Whether a connection is known to come from the sandbox's user. Without tickets, any program on
 * this machine can connect, and only a placeholder would otherwise tell them apart.
 */
bool admission_is_own_user(const struct gateway *gateway, const struct gateway_client *client);
/* Reads the ticket from a new connection. Its listener has TCP_DEFER_ACCEPT, so it has arrived. */
bool admission_of_connection(const struct gateway *gateway, int fd, const struct sockaddr *sender,
                             struct arrival *out);
/* Whether to answer a datagram. One that holds the ticket admits its sender, and gets no answer. */
bool admission_of_datagram(const struct gateway *gateway, int fd, const struct sockaddr *sender,
                           const uint8_t *bytes, size_t length, struct gateway_client *out);
