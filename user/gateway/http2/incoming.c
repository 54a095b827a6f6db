#include "gateway/http2/incoming.h"

#include <inttypes.h>
#include <string.h>

#include "gateway/http2/session.h"

enum {
    /* A stream whose reader has taken this much gets the wide window that a long link needs. */
    PROVEN_BYTES = 1 << 20,
    WIDE_WINDOW = 4 << 20,
};

static void add_line(struct queue *out, const char *name, const char *value)
{
    queue_add_text(out, name);
    queue_add(out, ": ", 2);
    queue_add_text(out, value);
    queue_add(out, "\r\n", 2);
}

static bool set_once(char **place, const char *value)
{
    if (*place)
        return false;
    *place = xstrdup(value);
    return true;
}

static bool add_pseudo_field(struct http2_incoming *incoming, const char *name, const char *value)
{
    if (strpbrk(value, " \t"))
        return false;
    if (!strcmp(name, ":method"))
        return set_once(&incoming->method, value);
    if (!strcmp(name, ":path"))
        return set_once(&incoming->path, value);
    if (!strcmp(name, ":authority"))
        return set_once(&incoming->authority, value);
    if (!strcmp(name, ":status"))
        incoming->status = (unsigned)strtoul(value, NULL, 10);
    return true;
}

/* nghttp2 checks all this too. Here a lapse would put a second request on the pipe. */
static bool is_one_line(const char *name, size_t name_length, const char *value, size_t length)
{
    return name_length && strcspn(name + 1, ":\r\n") == name_length - 1 && !strchr("\r\n", *name) &&
           strcspn(value, "\r\n") == length && strcmp(name, "transfer-encoding") != 0;
}

bool http2_incoming_add_field(struct http2_stream *stream, const char *name, size_t name_length,
                              const char *value, size_t value_length)
{
    struct http2_incoming *incoming = &stream->incoming;
    incoming->size += name_length + value_length + strlen(": \r\n");
    if (incoming->size > HTTP_MAX_HEAD_SIZE || !is_one_line(name, name_length, value, value_length))
        return false;
    if (*name == ':')
        return add_pseudo_field(incoming, name, value);
    if (!strcmp(name, "content-length")) {
        incoming->has_length = !incoming->has_head;
        incoming->length = incoming->has_head ? incoming->length : strtoull(value, NULL, 10);
    } else if (!strcmp(name, "cookie")) {
        buffer_printf(&incoming->cookies, "%s%s", incoming->cookies.length ? "; " : "", value);
    } else if (strcmp(name, "host") != 0 || !incoming->authority ||
               strcasecmp(value, incoming->authority) != 0) {
        /* A Host that differs from :authority becomes a second one, which the parser refuses. */
        add_line(&incoming->fields, name, value);
    }
    incoming->expects_trailers |=
        !strcmp(name, "trailer") || (!strcmp(name, "content-type") && http_is_grpc_type(value));
    return true;
}

static void clear_block(struct http2_incoming *incoming)
{
    free(TAKE_PTR(incoming->method));
    free(TAKE_PTR(incoming->path));
    free(TAKE_PTR(incoming->authority));
    queue_free(&incoming->fields);
    buffer_free(&incoming->cookies);
    incoming->size = 0;
    incoming->has_length = incoming->expects_trailers = false;
}

static void write_fields(struct http2_incoming *incoming, struct queue *out)
{
    if (incoming->cookies.length)
        add_line(out, "cookie", incoming->cookies.data);
    queue_add(out, queue_front(&incoming->fields), queue_length(&incoming->fields));
    queue_add(out, "\r\n", 2);
}

static void write_request_line(struct http2_stream *stream, struct queue *out)
{
    const struct http2_incoming *incoming = &stream->incoming;
    const char *method = incoming->method ? incoming->method : "";
    stream->asks_head_only = !strcmp(method, "HEAD");
    stream->is_safe = stream->asks_head_only || !strcmp(method, "GET");
    queue_add_text(out, method);
    queue_add_text(out, " ");
    queue_add_text(out, incoming->path ? incoming->path : "/"); /* CONNECT has none */
    queue_add_text(out, " HTTP/1.1\r\n");
    if (incoming->authority)
        add_line(out, "host", incoming->authority);
}

static void write_status_line(unsigned status, struct queue *out)
{
    char line[sizeof("HTTP/1.1 4294967295 OK\r\n")];
    snprintf(line, sizeof(line), "HTTP/1.1 %u %s\r\n", status, status == 200 ? "OK" : "");
    queue_add_text(out, line);
}

static void write_head(struct http2_stream *stream, bool ends_stream)
{
    struct http2_incoming *incoming = &stream->incoming;
    struct queue *out = &stream->pipe.out;
    bool is_request = stream->session->side->is_server;
    if (!is_request && incoming->status < 200 &&
        (incoming->interim_size += incoming->size) > HTTP2_MAX_INTERIM_BYTES)
        return;
    if (is_request)
        write_request_line(stream, out);
    else
        write_status_line(incoming->status, out);
    incoming->has_head = is_request || incoming->status >= 200;
    bool has_no_body = is_request ? ends_stream && stream->is_safe
                                  : !incoming->has_head || stream->asks_head_only ||
                                        incoming->status == 204 || incoming->status == 304;
    if (has_no_body)
        incoming->framing = HTTP_UNFRAMED;
    else if (ends_stream || (incoming->has_length && !incoming->expects_trailers))
        incoming->framing = HTTP_SIZED;
    else
        incoming->framing = HTTP_CHUNKED;
    if (incoming->framing == HTTP_CHUNKED) {
        add_line(out, "transfer-encoding", "chunked");
    } else if (incoming->framing == HTTP_SIZED || (incoming->has_length && !is_request)) {
        char length[sizeof("18446744073709551615")];
        snprintf(length, sizeof(length), "%" PRIu64, incoming->has_length ? incoming->length : 0);
        add_line(out, "content-length", length);
    }
    write_fields(incoming, out);
}

void http2_incoming_add_data(struct http2_stream *stream, const void *bytes, size_t length)
{
    struct http2_incoming *incoming = &stream->incoming;
    incoming->unacknowledged += length;
    if (incoming->framing == HTTP_CHUNKED) {
        http_body_write_chunk(&stream->pipe.out, bytes, length);
    } else if (incoming->framing == HTTP_SIZED && length <= incoming->length) {
        queue_add(&stream->pipe.out, bytes, length);
        incoming->length -= length;
    } else if (length) {
        incoming->framing = HTTP_UNFRAMED;
        http2_stream_reset(stream, NGHTTP2_PROTOCOL_ERROR);
    }
}

void http2_incoming_end_frame(struct http2_stream *stream, bool is_headers, bool ends_stream)
{
    struct http2_incoming *incoming = &stream->incoming;
    if (is_headers && !incoming->has_head) {
        write_head(stream, ends_stream);
    } else if (ends_stream && incoming->framing == HTTP_CHUNKED) {
        queue_add_text(&stream->pipe.out, "0\r\n");
        write_fields(incoming, &stream->pipe.out);
    }
    if (is_headers)
        clear_block(incoming);
    incoming->has_ended = ends_stream;
    http2_incoming_flush(stream);
}

void http2_incoming_flush(struct http2_stream *stream)
{
    struct http2_incoming *incoming = &stream->incoming;
    nghttp2_session *library = stream->session->library;
    stream_send(&stream->pipe);
    if (queue_length(&stream->pipe.out) || !incoming->unacknowledged || !stream->pipe.peer)
        return;
    nghttp2_session_consume_stream(library, stream->id, incoming->unacknowledged);
    bool was_proven = incoming->delivered >= PROVEN_BYTES;
    incoming->delivered += incoming->unacknowledged;
    incoming->unacknowledged = 0;
    if (!was_proven && incoming->delivered >= PROVEN_BYTES && !stream->session->side->is_server)
        nghttp2_session_set_local_window_size(library, NGHTTP2_FLAG_NONE, stream->id, WIDE_WINDOW);
}

void http2_incoming_free(struct http2_incoming *incoming)
{
    clear_block(incoming);
    *incoming = (struct http2_incoming){0};
}
