#include "gateway/http2/downstream.h"

#include "gateway/exchange.h"
#include "gateway/http2/session.h"
#include "gateway/pipe.h"

enum {
    MAX_IDLE_EXCHANGES = 1024,
};

/* Of all connections. A stream may outlast its exchange, so it is counted by itself. */
static size_t open_count;
static size_t idle_count;

static bool is_usable(const struct http2_stream *stream)
{
    return !stream->pipe.peer_has_closed && !queue_length(&stream->pipe.in) &&
           !queue_length(&stream->pipe.out);
}

static struct http2_stream *take_idle(struct http2_session *session)
{
    for (struct http2_stream *stream; (stream = LIST_FIRST(&session->idle));) {
        idle_count--;
        if (is_usable(stream)) {
            LIST_REMOVE(stream, link);
            LIST_INSERT_HEAD(&session->streams, stream, link);
            session->stream_count++;
            return stream;
        }
        http2_stream_free(stream, true, NGHTTP2_NO_ERROR);
    }
    return NULL;
}

static struct http2_stream *open_stream(struct http2_session *session)
{
    struct gateway *gateway = session->connection->gateway;
    struct http2_stream *stream = take_idle(session);
    if (!stream) {
        if (gateway->connection_count >= GATEWAY_MAX_CONNECTIONS ||
            open_count >= GATEWAY_MAX_CONNECTIONS)
            return NULL;
        struct connection *inner = connection_new_like(session->connection);
        pipe_open_end(&inner->client, gateway->events, connection_run, inner);
        exchange_start(inner, false);
        stream = http2_stream_new(session, &inner->client);
    }
    open_count++;
    return stream;
}

static void close_stream(struct http2_stream *stream, uint32_t code)
{
    struct http2_session *session = stream->session;
    if (!stream->id) {
        idle_count--;
        http2_stream_free(stream, true, code);
        return;
    }
    open_count--;
    session->stream_count--;
    if (session->is_ending || !stream->incoming.has_ended || !stream->outgoing.has_ended ||
        stream->outgoing.closes || !is_usable(stream) || idle_count == MAX_IDLE_EXCHANGES) {
        /* As with HTTP/1.1, a whole request still goes out if its client has left. */
        bool is_whole =
            stream->outgoing.has_ended || (session->is_ending && stream->incoming.has_ended);
        http2_stream_free(stream, is_whole, code);
        return;
    }
    http2_incoming_free(&stream->incoming);
    http2_outgoing_free(&stream->outgoing);
    queue_trim(&stream->pipe.in);
    stream->id = 0;
    stream->is_reset = false;
    LIST_REMOVE(stream, link);
    LIST_INSERT_HEAD(&session->idle, stream, link);
    idle_count++;
}

static void tend(struct http2_stream *stream)
{
    if (!stream->id) {
        if (!is_usable(stream))
            close_stream(stream, NGHTTP2_NO_ERROR);
    } else if (stream->outgoing.has_ended) {
        /* The response is whole, so the rest of the request is not wanted (RFC 9113, 8.1). */
        if (!stream->incoming.has_ended)
            http2_stream_reset(stream, NGHTTP2_NO_ERROR);
    } else if (!stream->is_reset && !http2_outgoing_pump(stream)) {
        /* A kept connection to the server has closed just as it was used. */
        uint32_t code = stream->is_safe ? NGHTTP2_REFUSED_STREAM : NGHTTP2_INTERNAL_ERROR;
        http2_stream_reset(stream, stream->pipe.reset_code ? stream->pipe.reset_code : code);
    }
}

enum step http2_downstream_start(struct connection *connection)
{
    static const struct http2_side side = {
        .is_server = true,
        .idle_limit = LIMIT_KEEP_ALIVE,
        .open = open_stream,
        .tend = tend,
        .close = close_stream,
    };
    http2_session_start(connection, &side);
    return STEP_AGAIN;
}
