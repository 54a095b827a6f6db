/* Moves a message's body from one queue to another, and re-encodes its chunks. */
#pragma once

#include "gateway/http_head.h"
#include "gateway/queue.h"

enum http_body_state {
    BODY_DONE,
    BODY_SIZED,
    BODY_UNTIL_CLOSE,
    BODY_CHUNK_SIZE,
    BODY_CHUNK_DATA,
    BODY_CHUNK_END,
    BODY_TRAILERS,
};

struct http_body {
    enum http_body_state state;
    uint64_t remaining; /* bytes of the body or of the current chunk */
    size_t scanned;     /* of the trailers, for http_head_size */
};

/* May change the trailers. Gives NULL, or why they are refused. */
typedef const char *http_trailer_fn(void *context, struct http_head *trailers);

struct http_body http_body_of_request(const struct http_head *head);
struct http_body http_body_of_response(const struct http_head *head, bool answers_head);

/* Whether nothing but trailers can be left. */
static inline bool http_body_has_ended(const struct http_body *body)
{
    return body->state == BODY_DONE || body->state == BODY_TRAILERS;
}

/* As http_body_move, but `out` gets the bare data, and any trailers stay in `in`. */
const char *http_body_decode(struct http_body *body, struct queue *in, struct queue *out);
/* Writes nothing for a length of 0, which would end the body. */
void http_body_write_chunk(struct queue *out, const void *bytes, size_t length);
/* Moves all that has arrived, and nothing past the body. Gives NULL, or what is wrong. */
const char *http_body_move(struct http_body *body, struct queue *in, struct queue *out,
                           http_trailer_fn *on_trailers, void *context);
