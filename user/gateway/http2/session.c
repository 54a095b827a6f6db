#include "gateway/http2/session.h"

#include "base/clock.h"
#include "gateway/pipe.h"

enum {
    STREAM_WINDOW = 128 << 10,
    /* Only the streams' windows bound memory, so that one stalled stream stops no other. */
    CONNECTION_WINDOW = 16 << 20,
    MAX_QUEUED_FRAMES = 1000,
    /* Of the frames that cost the task nothing and carry no request. */
    FLOOD_FRAMES = 1000,
    FLOOD_PERIOD_MS = 1000,
};

static void on_pipe(void *context)
{
    struct http2_stream *stream = context;
    connection_run_soon(stream->session->connection);
    stream_receive(&stream->pipe);
    http2_incoming_flush(stream);
    stream->session->side->tend(stream);
}

struct http2_stream *http2_stream_new(struct http2_session *session, struct stream *other_end)
{
    struct http2_stream *stream = xcalloc(1, sizeof(*stream));
    stream->session = session;
    stream->reads_before = session->reads;
    pipe_open_end(&stream->pipe, session->connection->gateway->events, on_pipe, stream);
    pipe_join(&stream->pipe, other_end);
    LIST_INSERT_HEAD(&session->streams, stream, link);
    session->stream_count++;
    return stream;
}

void http2_stream_free(struct http2_stream *stream, bool is_whole, uint32_t code)
{
    if (!is_whole)
        pipe_fail(&stream->pipe, code);
    stream_close(&stream->pipe);
    http2_incoming_free(&stream->incoming);
    http2_outgoing_free(&stream->outgoing);
    LIST_REMOVE(stream, link);
    free(stream);
}

void http2_stream_reset(struct http2_stream *stream, uint32_t code)
{
    if (!stream->is_reset)
        nghttp2_submit_rst_stream(stream->session->library, NGHTTP2_FLAG_NONE, stream->id, code);
    stream->is_reset = true;
}

static struct http2_stream *stream_of(nghttp2_session *library, int32_t id)
{
    return id ? nghttp2_session_get_stream_user_data(library, id) : NULL;
}

static bool is_flood(struct http2_session *session)
{
    uint64_t now = clock_now_ms();
    if (now - session->flood_since_ms >= FLOOD_PERIOD_MS) {
        session->flood_since_ms = now;
        session->flood_count = 0;
    }
    return ++session->flood_count > FLOOD_FRAMES;
}

static int on_begin_frame(nghttp2_session *library, const nghttp2_frame_hd *header, void *context)
{
    (void)library;
    struct http2_session *session = context;
    bool counts = header->type == NGHTTP2_RST_STREAM || header->type == NGHTTP2_SETTINGS ||
                  header->type == NGHTTP2_CONTINUATION;
    return counts && session->side->is_server && is_flood(session) ? NGHTTP2_ERR_CALLBACK_FAILURE
                                                                   : 0;
}

static int on_begin_headers(nghttp2_session *library, const nghttp2_frame *frame, void *context)
{
    struct http2_session *session = context;
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    struct http2_stream *stream = session->side->open(session);
    if (!stream)
        return nghttp2_submit_rst_stream(library, NGHTTP2_FLAG_NONE, frame->hd.stream_id,
                                         NGHTTP2_REFUSED_STREAM);
    stream->id = frame->hd.stream_id;
    return nghttp2_session_set_stream_user_data(library, stream->id, stream);
}

static int on_header(nghttp2_session *library, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *context)
{
    (void)flags;
    (void)context;
    struct http2_stream *stream = stream_of(library, frame->hd.stream_id);
    if (!stream || http2_incoming_add_field(stream, (const char *)name, name_length,
                                            (const char *)value, value_length))
        return 0;
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

/* Without this, nghttp2 would drop a malformed field and pass the rest. */
static int on_invalid_header(nghttp2_session *library, const nghttp2_frame *frame,
                             const uint8_t *name, size_t name_length, const uint8_t *value,
                             size_t value_length, uint8_t flags, void *context)
{
    (void)library, (void)frame, (void)name, (void)name_length;
    (void)value, (void)value_length, (void)flags;
    const struct http2_session *session = context;
    return session->side->is_server ? NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE : 0;
}

static int on_data(nghttp2_session *library, uint8_t flags, int32_t id, const uint8_t *bytes,
                   size_t length, void *context)
{
    (void)flags;
    (void)context;
    struct http2_stream *stream = stream_of(library, id);
    if (stream)
        http2_incoming_add_data(stream, bytes, length);
    return nghttp2_session_consume_connection(library, length);
}

static int on_frame_received(nghttp2_session *library, const nghttp2_frame *frame, void *context)
{
    (void)context;
    struct http2_stream *stream = stream_of(library, frame->hd.stream_id);
    if (stream && (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA))
        http2_incoming_end_frame(stream, frame->hd.type == NGHTTP2_HEADERS,
                                 frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
    return 0;
}

static void report_refusal(struct connection *connection, const char *cause)
{
    AUTO_FREE char *reason = xasprintf("HTTP/2: %s", cause);
    const char *rule = connection_access(connection, connection->name).rule;
    connection_report(connection,
                      (struct decision){.verdict = VERDICT_DENY, .rule = rule, .reason = reason});
}

/* nghttp2 has reset a request by itself, so no exchange reports it. */
static int note_bad_request(const struct http2_stream *stream)
{
    if (is_flood(stream->session))
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    report_refusal(stream->session->connection, stream->incoming.size > HTTP_MAX_HEAD_SIZE
                                                    ? "a request's head is longer than 64 KiB"
                                                    : "a request is malformed");
    return 0;
}

static int on_frame_sent(nghttp2_session *library, const nghttp2_frame *frame, void *context)
{
    const struct http2_session *session = context;
    struct http2_stream *stream = stream_of(library, frame->hd.stream_id);
    if (stream && frame->hd.type == NGHTTP2_RST_STREAM && session->side->is_server &&
        !stream->is_reset)
        return note_bad_request(stream);
    if (stream && (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
        frame->hd.flags & NGHTTP2_FLAG_END_STREAM) {
        stream->outgoing.has_ended = true;
        session->side->tend(stream);
    }
    return 0;
}

static int on_stream_closed(nghttp2_session *library, int32_t id, uint32_t code, void *context)
{
    struct http2_session *session = context;
    struct http2_stream *stream = stream_of(library, id);
    if (stream) {
        nghttp2_session_set_stream_user_data(library, id, NULL);
        session->side->close(stream, code);
    }
    return 0;
}

static nghttp2_session *new_library_session(struct http2_session *session)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) || nghttp2_option_new(&options))
        abort();
    nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, on_begin_frame);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame_received);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    /* nghttp2 counts some bytes for each field, so a head of our largest size needs more. */
    nghttp2_option_set_max_send_header_block_length(options, 2 * (size_t)HTTP_MAX_HEAD_SIZE);
#if NGHTTP2_VERSION_NUM >= 0x013200
    /* Real peers send blanks around values. The HTTP/1.1 parser trims them. */
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
#endif
    nghttp2_session *library = NULL;
    if ((session->side->is_server ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(
            &library, callbacks, session, options))
        abort();
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
    return library;
}

/* Gives 0, or nghttp2's error. A peer that does not read its answers is not read from. */
static ssize_t receive_frames(struct http2_session *session, bool *moved)
{
    struct stream *socket = session->socket;
    if (stream_is_backed_up(socket) &&
        nghttp2_session_get_outbound_queue_size(session->library) > MAX_QUEUED_FRAMES)
        return 0;
    *moved |= stream_receive(socket);
    size_t length = queue_length(&socket->in);
    session->reads += length != 0;
    ssize_t result = length ? nghttp2_session_mem_recv(session->library,
                                                       (uint8_t *)queue_front(&socket->in), length)
                            : 0;
    queue_drop(&socket->in, length);
    return result < 0 ? result : 0;
}

static ssize_t send_frames(struct http2_session *session, bool *moved)
{
    const uint8_t *bytes = NULL;
    ssize_t length = 0;
    while (!stream_is_backed_up(session->socket) &&
           (length = nghttp2_session_mem_send(session->library, &bytes)) > 0)
        queue_add(&session->socket->out, bytes, (size_t)length);
    if (!session->connection->hold.number)
        *moved |= stream_send(session->socket);
    return length < 0 ? length : 0;
}

static enum step end(struct connection *connection)
{
    bool is_server = connection->http2->side->is_server;
    http2_session_free(TAKE_PTR(connection->http2));
    return is_server ? connection_finish(connection) : STEP_CLOSE;
}

/* After a fatal error nghttp2 may only be freed, so the connection ends without a GOAWAY. */
static enum step fail(struct connection *connection, ssize_t error)
{
    bool is_flooded = connection->http2->flood_count > FLOOD_FRAMES || error == NGHTTP2_ERR_FLOODED;
    if (connection->http2->side->is_server)
        report_refusal(connection, is_flooded ? "a flood of frames" : nghttp2_strerror((int)error));
    http2_session_free(TAKE_PTR(connection->http2));
    return STEP_ABORT;
}

static enum step serve(struct connection *connection)
{
    struct http2_session *session = connection->http2;
    bool moved = false;
    ssize_t error = receive_frames(session, &moved);
    if (!error && !moved && connection->is_overdue)
        nghttp2_session_terminate_session(session->library, NGHTTP2_NO_ERROR);
    if (error || (error = send_frames(session, &moved)))
        return fail(connection, error);
    bool is_done = !nghttp2_session_want_read(session->library) &&
                   !nghttp2_session_want_write(session->library);
    /* After a failed write, what the peer sent before it closed is still to be read. */
    if (is_done || session->socket->is_at_end || (connection->is_overdue && !moved) ||
        (session->side->is_finished && session->side->is_finished(session)))
        return end(connection);
    if (moved)
        connection_limit(connection, session->stream_count ? LIMIT_STALLED_RESPONSE
                                                           : session->side->idle_limit);
    return step_after(moved);
}

struct http2_session *http2_session_start(struct connection *connection,
                                          const struct http2_side *side)
{
    struct http2_session *session = connection->http2 = xcalloc(1, sizeof(*session));
    session->side = side;
    session->connection = connection;
    session->socket = side->is_server ? &connection->client : &connection->server;
    session->library = new_library_session(session);
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, HTTP2_MAX_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HTTP_MAX_HEAD_SIZE},
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}, /* which only a client sends */
    };
    if (nghttp2_submit_settings(session->library, NGHTTP2_FLAG_NONE, settings,
                                ARRAY_SIZE(settings) - side->is_server) ||
        nghttp2_session_set_local_window_size(session->library, NGHTTP2_FLAG_NONE, 0,
                                              CONNECTION_WINDOW))
        abort();
    connection_enter(connection, serve, side->idle_limit);
    return session;
}

void http2_session_free(struct http2_session *session)
{
    if (!session)
        return;
    session->is_ending = true;
    if (session->is_shared)
        LIST_REMOVE(session, link);
    nghttp2_session_del(session->library);
    while (!LIST_EMPTY(&session->streams))
        session->side->close(LIST_FIRST(&session->streams), NGHTTP2_NO_ERROR);
    while (!LIST_EMPTY(&session->idle))
        session->side->close(LIST_FIRST(&session->idle), NGHTTP2_NO_ERROR);
    free(session);
}
