/* Sends the HTTP/1.1 message that an exchange writes to a pipe, on an HTTP/2 stream. */
#pragma once

#include "gateway/http_body.h"

struct http2_stream;

/* All zeroes is the start of a message. */
struct http2_outgoing {
    size_t scanned;      /* for http_head_size */
    size_t interim_size; /* of the 1xx heads so far */
    struct http_body body;
    struct queue data; /* without chunk framing, and not yet taken by nghttp2 */
    bool has_head;     /* the final one has been submitted */
    bool closes;       /* the exchange takes no further request */
    bool is_deferred;  /* nghttp2 waits to be told of more data */
    bool has_ended;    /* END_STREAM has been sent */
};

/* Submits what the pipe holds. False if that ends before a head, or the head cannot be sent. */
bool http2_outgoing_pump(struct http2_stream *stream);
void http2_outgoing_free(struct http2_outgoing *outgoing);
