#include "gateway/relay.h"

#include <fcntl.h>
#include <netinet/tcp.h>

#include "gateway/dial.h"
#include "gateway/sniff.h"

enum {
    PIPE_SIZE = 256 * 1024,
    SPARE_PIPES = 8,
    KEEPALIVE_IDLE_SECONDS = 60,
};

struct pipe {
    int ends[2];
};

/*
 * One direction of a relay. It has a pipe only while bytes are in it, so an idle connection needs
 * only its two sockets.
 */
struct direction {
    struct pipe pipe;
    size_t held; /* bytes in the pipe */
};

struct relay {
    struct direction up;
    struct direction down;
    bool checks_opening;
};

static struct pipe spare_pipes[SPARE_PIPES];
static size_t spare_count;

static bool take_pipe(struct pipe *pipe)
{
    if (spare_count) {
        *pipe = spare_pipes[--spare_count];
        return true;
    }
    if (pipe2(pipe->ends, O_NONBLOCK) < 0)
        return false;
    fcntl(pipe->ends[0], F_SETPIPE_SZ, PIPE_SIZE);
    return true;
}

static void return_pipe(struct direction *direction)
{
    if (!direction->held && spare_count < SPARE_PIPES) {
        spare_pipes[spare_count++] = direction->pipe;
    } else {
        close(direction->pipe.ends[0]);
        close(direction->pipe.ends[1]);
    }
    direction->held = 0;
}

static bool fill_pipe(struct direction *direction, struct stream *from)
{
    if (direction->held || !from->may_read || from->is_at_end)
        return false;
    if (!take_pipe(&direction->pipe)) {
        from->is_at_end = from->read_failed = true;
        return true;
    }
    ssize_t length =
        splice(from->fd, NULL, direction->pipe.ends[1], NULL, PIPE_SIZE, SPLICE_F_NONBLOCK);
    if (length > 0) {
        direction->held = (size_t)length;
        return true;
    }
    from->may_read = false;
    from->is_at_end = length == 0 || errno != EAGAIN;
    from->read_failed = length < 0 && errno != EAGAIN;
    return_pipe(direction);
    return from->is_at_end;
}

static bool drain_pipe(struct direction *direction, struct stream *to)
{
    if (!direction->held || !to->may_write)
        return false;
    ssize_t length =
        splice(direction->pipe.ends[0], NULL, to->fd, NULL, direction->held, SPLICE_F_NONBLOCK);
    if (length < 0 && errno == EAGAIN) {
        to->may_write = false;
        return false;
    }
    to->write_failed = length <= 0;
    direction->held -= length > 0 ? (size_t)length : 0;
    if (!direction->held || to->write_failed)
        return_pipe(direction);
    return true;
}

static bool move_direction(struct direction *direction, struct stream *from, struct stream *to)
{
    if (to->write_failed)
        return false;
    /* A proxy's reply may have come with the server's first bytes. */
    if (queue_length(&to->out))
        return stream_send(to);
    bool moved = fill_pipe(direction, from);
    moved |= drain_pipe(direction, to);
    if (from->is_at_end && !from->read_failed && !direction->held)
        moved |= stream_shut(to);
    return moved;
}

/* A socket is not read after its end of file, so only SO_ERROR shows a later reset. */
static bool has_gone(struct stream *stream)
{
    bool was_woken = stream->is_at_end && stream->may_read;
    stream->may_read &= !stream->is_at_end;
    return was_woken && stream_take_error(stream);
}

static enum step pass_bytes(struct connection *connection)
{
    struct relay *relay = connection->relay;
    struct stream *client = &connection->client;
    struct stream *server = &connection->server;
    if (relay->checks_opening) {
        enum progress opening = sniff_check_opening(connection);
        if (opening == PROGRESS_FAILED)
            return connection_finish(connection);
        relay->checks_opening = opening == PROGRESS_WAITING;
    }
    bool moved = !relay->checks_opening && move_direction(&relay->up, client, server);
    moved |= move_direction(&relay->down, server, client);
    client->write_failed |= has_gone(client);
    server->write_failed |= has_gone(server);

    if (client->read_failed || server->read_failed)
        return STEP_ABORT;
    if ((client->is_shut || client->write_failed) && (server->is_shut || server->write_failed))
        return client->write_failed || server->write_failed ? STEP_ABORT : STEP_CLOSE;
    return step_after(moved);
}

/* A relay has no time limit, so only TCP keep-alive detects a peer that has vanished. */
static void keep_alive(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_IDLE_SECONDS}, sizeof(int));
}

static enum step on_dialed(struct connection *connection, const struct dial_failure *failure)
{
    if (failure)
        return STEP_ABORT;
    keep_alive(connection->client.fd);
    keep_alive(connection->server.fd);
    queue_move(&connection->client.out, &connection->server.in);
    return connection_enter(connection, pass_bytes, LIMIT_NONE);
}

enum step relay_start(struct connection *connection, bool checks_opening)
{
    connection->relay = xcalloc(1, sizeof(*connection->relay));
    connection->relay->checks_opening = checks_opening;
    return dial_start(connection, false, on_dialed);
}

void relay_free(struct relay *relay)
{
    if (relay && relay->up.held)
        return_pipe(&relay->up);
    if (relay && relay->down.held)
        return_pipe(&relay->down);
    free(relay);
}
