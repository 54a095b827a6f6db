#include "gateway/http_body.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "gateway/http_write.h"

enum {
    MAX_CHUNK_LINE = 4096,
    MAX_CHUNK_DIGITS = 16,
};

struct http_body http_body_of_request(const struct http_head *head)
{
    if (head->framing == HTTP_CHUNKED)
        return (struct http_body){.state = BODY_CHUNK_SIZE};
    return (struct http_body){.state = head->content_length ? BODY_SIZED : BODY_DONE,
                              .remaining = head->content_length};
}

struct http_body http_body_of_response(const struct http_head *head, bool answers_head)
{
    if (answers_head || head->status < 200 || head->status == 204 || head->status == 304)
        return (struct http_body){.state = BODY_DONE};
    if (head->framing == HTTP_UNFRAMED)
        return (struct http_body){.state = BODY_UNTIL_CLOSE};
    return http_body_of_request(head);
}

void http_body_write_chunk(struct queue *out, const void *bytes, size_t length)
{
    char line[MAX_CHUNK_DIGITS + sizeof("\r\n")];
    if (!length)
        return;
    queue_add(out, line, (size_t)snprintf(line, sizeof(line), "%zx\r\n", length));
    queue_add(out, bytes, length);
    queue_add_text(out, "\r\n");
}

static void move_data(struct http_body *body, struct queue *in, struct queue *out, bool decodes)
{
    size_t length = (size_t)MIN(body->remaining, queue_length(in));
    bool is_chunk = body->state == BODY_CHUNK_DATA;
    if (is_chunk && !decodes) {
        http_body_write_chunk(out, queue_front(in), length);
        queue_drop(in, length);
    } else if (length == queue_length(in)) {
        queue_move(out, in);
    } else {
        queue_add(out, queue_front(in), length);
        queue_drop(in, length);
    }
    body->remaining -= length;
    if (!body->remaining)
        body->state = is_chunk ? BODY_CHUNK_END : BODY_DONE;
}

/* Extensions are checked for stray line ends, and dropped. */
static const char *read_chunk_size(struct http_body *body, struct queue *in)
{
    const char *line = in->block + in->start;
    const char *end = memchr(line, '\n', MIN(queue_length(in), MAX_CHUNK_LINE));
    if (!end)
        return queue_length(in) < MAX_CHUNK_LINE ? NULL : "a chunk's size line is too long";
    size_t digits = 0;
    while (isxdigit((unsigned char)line[digits]))
        digits++;
    const char *rest = line + digits;
    while (*rest == ' ' || *rest == '\t')
        rest++;
    if (!digits || digits > MAX_CHUNK_DIGITS || end[-1] != '\r' ||
        (*rest != ';' && rest != end - 1))
        return "a chunk's size is malformed";
    for (; rest < end - 1; rest++)
        if (iscntrl((unsigned char)*rest) && *rest != '\t')
            return "a chunk extension holds a control character";

    body->remaining = strtoull(line, NULL, 16);
    if (body->remaining > INT64_MAX)
        return "a chunk is too large";
    body->state = body->remaining ? BODY_CHUNK_DATA : BODY_TRAILERS;
    queue_drop(in, (size_t)(end - line) + 1);
    return NULL;
}

static const char *read_chunk_end(struct http_body *body, struct queue *in)
{
    if (memcmp(queue_front(in), "\r\n", MIN(queue_length(in), 2)) != 0)
        return "a chunk does not end where its size says";
    if (queue_length(in) >= 2) {
        queue_drop(in, 2);
        body->state = BODY_CHUNK_SIZE;
    }
    return NULL;
}

/* The last chunk is held until the trailers pass, so a refused message never arrives complete. */
static const char *move_trailers(struct http_body *body, struct queue *in, struct queue *out,
                                 http_trailer_fn *on_trailers, void *context)
{
    size_t length = MIN(queue_length(in), HTTP_MAX_HEAD_SIZE);
    size_t size = http_head_size(queue_front(in), length, &body->scanned);
    if (!size)
        return length < HTTP_MAX_HEAD_SIZE ? NULL : "the trailers are too long";
    struct http_head trailers;
    const char *problem = http_parse_trailers(queue_front(in), size, &trailers);
    if (problem || (problem = on_trailers(context, &trailers)))
        return problem;
    queue_add_text(out, "0\r\n");
    http_write_fields(out, &trailers);
    queue_drop(in, size);
    body->state = BODY_DONE;
    return NULL;
}

const char *http_body_move(struct http_body *body, struct queue *in, struct queue *out,
                           http_trailer_fn *on_trailers, void *context)
{
    const char *problem = NULL;
    for (size_t before = 0; !problem && queue_length(in) && queue_length(in) != before;) {
        before = queue_length(in);
        switch (body->state) {
        case BODY_DONE:
            break;
        case BODY_UNTIL_CLOSE:
            queue_move(out, in);
            break;
        case BODY_SIZED:
        case BODY_CHUNK_DATA:
            move_data(body, in, out, !on_trailers);
            break;
        case BODY_CHUNK_SIZE:
            problem = read_chunk_size(body, in);
            break;
        case BODY_CHUNK_END:
            problem = read_chunk_end(body, in);
            break;
        case BODY_TRAILERS:
            if (on_trailers)
                problem = move_trailers(body, in, out, on_trailers, context);
            break;
        }
    }
    return problem;
}

const char *http_body_decode(struct http_body *body, struct queue *in, struct queue *out)
{
    return http_body_move(body, in, out, NULL, NULL);
}
