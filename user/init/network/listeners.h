/* Who has a local TCP or UDP port. */
#pragma once

#include "base/socket_lookup.h"

enum listener {
    LISTENER_NONE,
    LISTENER_OWN,
    LISTENER_OUTSIDE, /* also if it cannot be told */
    LISTENER_CLIENT,  /* an outside UDP socket that is connected to the source port */
    LISTENER_GATEWAY, /* this sandbox's or another's */
};

/* Whose socket a packet from this port of the loopback address would reach. */
enum listener listener_at(int type, const struct endpoint *to, uint16_t source_port);
