#include "gateway/idle_server.h"

enum {
    MAX_IDLE_SERVERS = 256,
};

static TAILQ_HEAD(, idle_server) oldest_first = TAILQ_HEAD_INITIALIZER(oldest_first);
static size_t idle_count;

void idle_server_add(struct idle_server *idle, struct stream *stream)
{
    if (!stream_is_open(stream))
        return;
    if (idle_count == MAX_IDLE_SERVERS) {
        struct idle_server *oldest = TAILQ_FIRST(&oldest_first);
        stream_close(oldest->stream);
        idle_server_remove(oldest);
    }
    idle->stream = stream;
    TAILQ_INSERT_TAIL(&oldest_first, idle, link);
    idle_count++;
}

void idle_server_remove(struct idle_server *idle)
{
    if (!idle->stream)
        return;
    TAILQ_REMOVE(&oldest_first, idle, link);
    idle->stream = NULL;
    idle_count--;
}
