#include "sandbox/gateway/channel.h"

#include <poll.h>
#include <string.h>

#include "base/alloc.h"

enum {
    WAIT_LIMIT_MS = 30 * 1000,
    READ_SIZE = 16 * 1024,
    MAX_READS = 32,
};

static bool wait_for(const struct gateway_channel *channel, short events, int timeout_ms)
{
    struct pollfd watched = {.fd = channel->fd, .events = events};
    return TEMP_FAILURE_RETRY(poll(&watched, 1, timeout_ms)) > 0;
}

void gateway_channel_receive(struct gateway_channel *channel, int timeout_ms)
{
    if (timeout_ms && !wait_for(channel, POLLIN, timeout_ms))
        return;
    for (int reads = 0; reads < MAX_READS && !channel->is_closed; reads++) {
        char bytes[READ_SIZE];
        ssize_t length = recv(channel->fd, bytes, sizeof(bytes), MSG_DONTWAIT);
        if (length < 0 && errno == EAGAIN)
            return;
        if (length <= 0 || channel->inbox.length > MESSAGE_MAX_BYTES)
            channel->is_closed = true;
        else
            buffer_add(&channel->inbox, bytes, (size_t)length);
    }
}

bool gateway_channel_send(struct gateway_channel *channel, const struct buffer *messages)
{
    for (size_t sent = 0;;) {
        ssize_t length = send(channel->fd, messages->data + sent, messages->length - sent,
                              MSG_DONTWAIT | MSG_NOSIGNAL);
        sent += length > 0 ? (size_t)length : 0;
        if (sent == messages->length)
            return true;
        if (!wait_for(channel, POLLIN | POLLOUT, WAIT_LIMIT_MS))
            return false;
        gateway_channel_receive(channel, 0);
        if (channel->is_closed)
            return false;
    }
}

bool gateway_channel_next(struct gateway_channel *channel, struct cursor *stream, uint16_t *type,
                          struct cursor *body)
{
    int result = message_next(stream, type, body);
    channel->is_closed |= result < 0 && result != -EAGAIN;
    channel->is_other_build |= result == -EPROTONOSUPPORT;
    return result == 0;
}

static bool take_text(struct gateway_channel *channel, enum gateway_message wanted, char **text)
{
    struct buffer *inbox = &channel->inbox;
    struct cursor stream = fields_open(inbox);
    struct cursor body;
    uint16_t type;
    for (size_t start = 0; gateway_channel_next(channel, &stream, &type, &body);
         start = inbox->length - stream.left) {
        if (type != wanted)
            continue;
        if (text)
            *text = field_copy_text(&body);
        memmove(inbox->data + start, stream.at, stream.left);
        buffer_truncate(inbox, start + stream.left);
        return true;
    }
    return false;
}

bool gateway_channel_await(struct gateway_channel *channel, enum gateway_message type, char **text)
{
    while (!take_text(channel, type, text)) {
        if (channel->is_closed || !wait_for(channel, POLLIN, WAIT_LIMIT_MS))
            return false;
        gateway_channel_receive(channel, 0);
    }
    return true;
}
