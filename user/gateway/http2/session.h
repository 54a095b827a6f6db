/*
 * One HTTP/2 connection, to the task or to a server. Each of its streams is translated to HTTP/1.1
 * on a pipe, and an ordinary exchange runs at the pipe's other end. So the same code checks every
 * request, and either side may speak either version:
 *
 *   task --h2-- downstream.c --pipe-- exchange --pipe-- upstream.c --h2-- server
 */
#pragma once

#include <nghttp2/nghttp2.h>

#include "gateway/connection.h"
#include "gateway/http2/incoming.h"
#include "gateway/http2/outgoing.h"

enum {
    HTTP2_MAX_STREAMS = 100, /* at once, on one connection */
    /* Of one stream's 1xx heads. Flow control does not cover heads, so the rest are dropped. */
    HTTP2_MAX_INTERIM_BYTES = 64 << 10,
};

struct http2_stream {
    LIST_ENTRY(http2_stream) link;
    struct http2_session *session;
    struct stream pipe;
    int32_t id;            /* 0 while nghttp2 has no stream for it */
    bool asks_head_only;   /* the method is HEAD */
    bool is_safe;          /* it is GET or HEAD, so a client may send it again */
    bool is_reset;         /* we have queued a RST_STREAM */
    uint64_t reads_before; /* the session's `reads` when the stream began */
    struct http2_incoming incoming;
    struct http2_outgoing outgoing;
};

/* What differs between the two sides. */
struct http2_side {
    bool is_server; /* the gateway is the server, so the peer is the task */
    enum time_limit idle_limit;
    /* A request begins. NULL refuses it. Only for a server. */
    struct http2_stream *(*open)(struct http2_session *session);
    /* The pipe has news. This may free the stream. */
    void (*tend)(struct http2_stream *stream);
    /* nghttp2 has closed the stream, or the connection ends. This must free or keep it. */
    void (*close)(struct http2_stream *stream, uint32_t code);
    /* Whether to end the connection now, though it works. May be NULL. */
    bool (*is_finished)(const struct http2_session *session);
};

struct http2_session {
    const struct http2_side *side;
    struct connection *connection;
    struct stream *socket; /* the connection's client or server */
    nghttp2_session *library;
    LIST_HEAD(, http2_stream) streams;
    LIST_HEAD(, http2_stream) idle; /* kept for the next request, each with its exchange */
    size_t stream_count;            /* without the idle */
    LIST_ENTRY(http2_session) link; /* in upstream.c's list, if is_shared */
    bool is_shared;
    bool is_ending;          /* it is being freed */
    uint64_t reads;          /* how often bytes have come from the peer */
    uint64_t flood_since_ms; /* when flood_count began */
    unsigned flood_count;
};

/* Sets connection->http2 and the connection's phase. */
struct http2_session *http2_session_start(struct connection *connection,
                                          const struct http2_side *side);
void http2_session_free(struct http2_session *session);

/* A stream in the session's list, whose pipe is joined to `other_end`. */
struct http2_stream *http2_stream_new(struct http2_session *session, struct stream *other_end);
/* Takes it out of its list. Unless is_whole, the pipe's other end gets the code as a reset. */
void http2_stream_free(struct http2_stream *stream, bool is_whole, uint32_t code);
void http2_stream_reset(struct http2_stream *stream, uint32_t code);
