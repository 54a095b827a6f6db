#include "gateway/http2/upstream.h"

#include <string.h>
#include <sys/param.h>

#include "gateway/http2/session.h"
#include "gateway/pipe.h"

static LIST_HEAD(, http2_session) shared = LIST_HEAD_INITIALIZER(shared);

static void close_stream(struct http2_stream *stream, uint32_t code)
{
    stream->session->stream_count--;
    /* A request that was never submitted can be sent again. */
    http2_stream_free(stream, stream->incoming.has_ended,
                      stream->id ? code : NGHTTP2_REFUSED_STREAM);
}

static void retire(struct http2_session *session)
{
    if (session->is_shared)
        LIST_REMOVE(session, link);
    session->is_shared = false;
    connection_run_later(session->connection);
}

static void tend(struct http2_stream *stream)
{
    const struct stream *pipe = &stream->pipe;
    /* The client gave up in silence. If the link is dead, its retry would hang there too. */
    if (pipe->peer_has_closed && stream->reads_before == stream->session->reads)
        retire(stream->session);
    bool is_lingering = stream->session->connection->gateway->is_lingering;
    /* An exchange that closes in order wants its request sent, though not the response. */
    bool is_abandoned =
        pipe->read_failed || (!pipe->peer && (stream->incoming.has_ended ||
                                              (stream->outgoing.has_ended && !is_lingering)));
    if (!is_abandoned && http2_outgoing_pump(stream))
        return;
    if (stream->id)
        http2_stream_reset(stream, NGHTTP2_CANCEL);
    else
        close_stream(stream, NGHTTP2_CANCEL);
}

static bool is_finished(const struct http2_session *session)
{
    if (queue_length(&session->socket->out))
        return false;
    if (!session->connection->gateway->is_lingering)
        return !session->is_shared && !session->stream_count;
    for (const struct http2_stream *stream = LIST_FIRST(&session->streams); stream;
         stream = LIST_NEXT(stream, link))
        if (!stream->outgoing.has_ended)
            return false;
    return true;
}

static void join(struct http2_session *session, struct connection *connection)
{
    pipe_open_end(&connection->server, connection->gateway->events, connection_run, connection);
    http2_stream_new(session, &connection->server);
    connection_limit(session->connection, LIMIT_STALLED_RESPONSE);
}

static struct http2_session *find_room(const struct connection *connection)
{
    for (struct http2_session *session = LIST_FIRST(&shared); session;
         session = LIST_NEXT(session, link)) {
        uint32_t most = nghttp2_session_get_remote_settings(
            session->library, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
        if (session->connection->port == connection->port &&
            !strcmp(session->connection->name, connection->name) &&
            session->stream_count < MIN(most, HTTP2_MAX_STREAMS) &&
            !session->socket->peer_has_closed && !session->socket->write_failed &&
            nghttp2_session_check_request_allowed(session->library))
            return session;
    }
    return NULL;
}

bool http2_upstream_attach(struct connection *connection)
{
    struct http2_session *session = find_room(connection);
    if (session)
        join(session, connection);
    return session != NULL;
}

void http2_upstream_adopt(struct connection *connection)
{
    static const struct http2_side side = {
        .idle_limit = LIMIT_SHARED_SERVER,
        .tend = tend,
        .close = close_stream,
        .is_finished = is_finished,
    };
    /* Requests that began together have all dialed, and one connection is enough for them. */
    struct http2_session *session = find_room(connection);
    if (session) {
        stream_close(&connection->server);
    } else {
        struct connection *outer = connection_new_like(connection);
        stream_move(&outer->server, &connection->server, outer);
        session = http2_session_start(outer, &side);
        session->is_shared = true;
        LIST_INSERT_HEAD(&shared, session, link);
    }
    join(session, connection);
}

void http2_upstream_retire_all(void)
{
    while (!LIST_EMPTY(&shared))
        retire(LIST_FIRST(&shared));
}
