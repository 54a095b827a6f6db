#include "gateway/pipe.h"

#include <stdlib.h>

static void on_wake(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    const struct stream *end = context;
    end->wake(end->context);
}

static void tell(struct stream *end)
{
    end->has_news = true;
    event_active(end->event, EV_READ, 0);
}

void pipe_open_end(struct stream *end, struct event_base *events, void wake(void *), void *context)
{
    *end = (struct stream){.fd = -1, .is_pipe = true, .wake = wake, .context = context};
    if (!(end->event = event_new(events, -1, 0, on_wake, end)))
        abort();
}

void pipe_join(struct stream *one, struct stream *other)
{
    one->peer = other;
    other->peer = one;
}

void pipe_fail(struct stream *end, uint32_t code)
{
    if (end->peer && !end->peer->read_failed) {
        end->peer->read_failed = true;
        end->peer->reset_code = code;
    }
}

bool pipe_receive(struct stream *end)
{
    if (end->peer && end->peer->is_blocked && queue_length(&end->in) < QUEUE_BLOCK_SIZE) {
        end->peer->is_blocked = false;
        tell(end->peer);
    }
    bool had_news = end->has_news;
    end->has_news = false;
    end->is_at_end = end->peer_has_closed;
    return had_news;
}

bool pipe_send(struct stream *end)
{
    if (!queue_length(&end->out))
        return false;
    if (!end->peer) {
        end->write_failed = true;
        queue_free(&end->out);
        return true;
    }
    if ((end->is_blocked = queue_length(&end->peer->in) >= QUEUE_BLOCK_SIZE))
        return false;
    queue_move(&end->peer->in, &end->out);
    tell(end->peer);
    return true;
}

void pipe_shut(struct stream *end)
{
    if (!end->peer)
        return;
    end->peer->peer_has_closed = true;
    tell(end->peer);
}

void pipe_leave(struct stream *end)
{
    if (!end->peer)
        return;
    queue_move(&end->peer->in, &end->out);
    pipe_shut(end);
    end->peer->peer = NULL;
}
