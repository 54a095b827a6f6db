/* The launcher's end of the channel. It reads while it sends, so the two cannot deadlock. */
#pragma once

#include "sandbox/gateway/protocol.h"

struct gateway_channel {
    int fd;
    struct buffer inbox; /* received and not yet handled */
    bool is_closed;      /* the gateway has exited, or has sent what cannot be read */
    bool is_other_build; /* it sent a message of another version */
};

/* Reads what has arrived, up to a bound. Waits at most timeout_ms for the first byte. */
void gateway_channel_receive(struct gateway_channel *channel, int timeout_ms);
/* Takes a whole message off `stream`, a cursor over the inbox. A bad header closes the channel. */
bool gateway_channel_next(struct gateway_channel *channel, struct cursor *stream, uint16_t *type,
                          struct cursor *body);
/* These two are false if the gateway has gone, or is silent for 30 seconds. */
bool gateway_channel_send(struct gateway_channel *channel, const struct buffer *messages);
/* Removes the first message of this type from the inbox. Copies its text if `text` is not NULL. */
bool gateway_channel_await(struct gateway_channel *channel, enum gateway_message type, char **text);
