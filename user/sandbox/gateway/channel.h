/* The launcher's end of the channel. It reads while it waits, so neither side can block the other.
 */
#pragma once

#include "sandbox/gateway/wire.h"

struct gateway_channel {
    int fd;
    struct buffer inbox;
    bool is_closed;
};

/* Reads what has arrived, up to a bound. Waits at most timeout_ms for the first byte. */
void gateway_channel_receive(struct gateway_channel *channel, int timeout_ms);
/* These two are false if the gateway has gone, or is silent for 30 seconds. */
bool gateway_channel_send(struct gateway_channel *channel, const struct buffer *messages);
/* Takes the first note of this type out of the inbox, and leaves the rest. text may be NULL. */
bool gateway_channel_await(struct gateway_channel *channel, enum wire_type type, char **text);
