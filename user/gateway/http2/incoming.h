/* Writes the message that arrives on an HTTP/2 stream to its pipe, as HTTP/1.1. */
#pragma once

#include "base/buffer.h"
#include "gateway/http_head.h"
#include "gateway/queue.h"

struct http2_stream;

/* All zeroes is the start of a message. */
struct http2_incoming {
    /* Of the header block that is being read. */
    char *method;
    char *path;
    char *authority;
    unsigned status;
    struct queue fields;   /* as HTTP/1.1 lines */
    struct buffer cookies; /* which HTTP/2 may split, and HTTP/1.1 may not */
    size_t size;
    bool has_length;
    bool expects_trailers;
    uint64_t length; /* from content-length; later, how much of that is still to come */

    enum http_framing framing; /* of the body on the pipe; HTTP_UNFRAMED if there is none */
    size_t interim_size;       /* of the 1xx heads so far */
    bool has_head;             /* the final one has been written */
    bool has_ended;
    size_t unacknowledged; /* data that has not yet been given back to the stream's window */
    uint64_t delivered;
};

/* False if the field cannot be written safely, or the block is too large. Both end in a NUL. */
bool http2_incoming_add_field(struct http2_stream *stream, const char *name, size_t name_length,
                              const char *value, size_t value_length);
void http2_incoming_add_data(struct http2_stream *stream, const void *bytes, size_t length);
void http2_incoming_end_frame(struct http2_stream *stream, bool is_headers, bool ends_stream);
/* Passes on what the pipe has room for, and opens the window by as much. */
void http2_incoming_flush(struct http2_stream *stream);
void http2_incoming_free(struct http2_incoming *incoming);
