#include "gateway/http2/outgoing.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "gateway/http2/session.h"

enum {
    MAX_ADDED_FIELDS = 6,
};

/* nghttp2 copies the fields, and puts their names in lower case. */
struct field_list {
    size_t count;
    char length[sizeof("18446744073709551615")];
    nghttp2_nv fields[HTTP_MAX_FIELDS + MAX_ADDED_FIELDS];
};

static nghttp2_nv *add(struct field_list *list, const char *name, const char *value)
{
    nghttp2_nv *field = &list->fields[list->count++];
    *field = (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value),
                          NGHTTP2_NV_FLAG_NONE};
    return field;
}

/* A secret stays out of HPACK's table, or the size of a request would confirm a guess at it. */
static void add_fields(struct field_list *list, const struct http2_stream *stream,
                       const struct http_head *head)
{
    const struct settings *settings = &stream->session->connection->gateway->settings;
    for (size_t i = 0; i < head->field_count; i++) {
        if (head->fields[i].role != HTTP_FIELD_OTHER)
            continue;
        nghttp2_nv *field = add(list, head->fields[i].name, head->fields[i].value);
        VECTOR_FOR_EACH (secret, &settings->secrets)
            if (!strcasecmp(secret->header, head->fields[i].name))
                field->flags = NGHTTP2_NV_FLAG_NO_INDEX;
    }
}

static void add_length(struct field_list *list, const struct http_head *head)
{
    snprintf(list->length, sizeof(list->length), "%" PRIu64, head->content_length);
    add(list, "content-length", list->length);
}

/* An exchange writes the last chunk and the trailers together, so they are all there. */
static bool submit_trailers(struct http2_stream *stream, uint32_t *flags)
{
    struct queue *in = &stream->pipe.in;
    size_t size = http_head_size(queue_front(in), queue_length(in), &(size_t){0});
    struct http_head trailers;
    if (!size || http_parse_trailers(queue_front(in), size, &trailers))
        return false;
    struct field_list list;
    list.count = 0;
    add_fields(&list, stream, &trailers);
    if (list.count) {
        if (nghttp2_submit_trailer(stream->session->library, stream->id, list.fields, list.count))
            return false;
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    }
    queue_drop(in, size);
    stream->outgoing.body.state = BODY_DONE;
    return true;
}

static ssize_t cut_short(struct http2_stream *stream)
{
    uint32_t usual = stream->session->side->is_server ? NGHTTP2_INTERNAL_ERROR : NGHTTP2_CANCEL;
    http2_stream_reset(stream, stream->pipe.reset_code ? stream->pipe.reset_code : usual);
    return NGHTTP2_ERR_DEFERRED;
}

static ssize_t provide_data(nghttp2_session *library, int32_t id, uint8_t *into, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *context)
{
    (void)library, (void)id, (void)context;
    struct http2_stream *stream = source->ptr;
    struct http2_outgoing *outgoing = &stream->outgoing;
    struct stream *pipe = &stream->pipe;
    /* The pipe is emptied only as fast as the window opens, which holds the other side back. */
    if (!queue_length(&outgoing->data) &&
        http_body_decode(&outgoing->body, &pipe->in, &outgoing->data))
        return cut_short(stream);
    stream_receive(pipe);
    size_t length = MIN(room, queue_length(&outgoing->data));
    memcpy(into, queue_front(&outgoing->data), length);
    queue_drop(&outgoing->data, length);
    if (queue_length(&outgoing->data))
        return (ssize_t)length;
    queue_free(&outgoing->data);
    if (outgoing->body.state == BODY_TRAILERS && !submit_trailers(stream, flags))
        return cut_short(stream);
    if (outgoing->body.state == BODY_DONE ||
        (outgoing->body.state == BODY_UNTIL_CLOSE && pipe->is_at_end && !pipe->read_failed &&
         !queue_length(&pipe->in)))
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    else if (!length && pipe->is_at_end)
        return cut_short(stream);
    else if ((outgoing->is_deferred = !length))
        return NGHTTP2_ERR_DEFERRED;
    queue_trim(&pipe->in);
    return (ssize_t)length;
}

static bool submit_request(struct http2_stream *stream, const struct http_head *head,
                           struct field_list *list)
{
    add(list, ":method", head->method);
    add(list, ":scheme", "https");
    add(list, ":authority", head->host);
    add(list, ":path", head->target);
    add_fields(list, stream, head);
    if (head->framing == HTTP_SIZED)
        add_length(list, head);
    /* TE ends at each hop, and gRPC's servers require it. */
    if (http_is_grpc_type(http_field_value(head, "content-type")))
        add(list, "te", "trailers");
    stream->asks_head_only = !strcmp(head->method, "HEAD");
    stream->outgoing.body = http_body_of_request(head);
    stream->outgoing.has_head = true;
    nghttp2_data_provider body = {{.ptr = stream}, provide_data};
    int32_t id =
        nghttp2_submit_request(stream->session->library, NULL, list->fields, list->count,
                               stream->outgoing.body.state == BODY_DONE ? NULL : &body, stream);
    stream->id = MAX(id, 0);
    return id > 0;
}

static bool submit_response(struct http2_stream *stream, const struct http_head *head,
                            struct field_list *list)
{
    nghttp2_session *library = stream->session->library;
    char status[sizeof("4294967295")];
    snprintf(status, sizeof(status), "%u", head->status);
    add(list, ":status", status);
    add_fields(list, stream, head);
    if (head->status < 200)
        return nghttp2_submit_headers(library, NGHTTP2_FLAG_NONE, stream->id, NULL, list->fields,
                                      list->count, NULL) == 0;
    /* gRPC would give a length to the application as one of the trailers. */
    if (head->framing == HTTP_SIZED && head->status != 204 &&
        (head->content_length || !http_field_value(head, "grpc-status")))
        add_length(list, head);
    stream->outgoing.body = http_body_of_response(head, stream->asks_head_only);
    stream->outgoing.has_head = true;
    stream->outgoing.closes = head->closes;
    nghttp2_data_provider body = {{.ptr = stream}, provide_data};
    return nghttp2_submit_response(library, stream->id, list->fields, list->count,
                                   stream->outgoing.body.state == BODY_DONE ? NULL : &body) == 0;
}

static bool submit_head(struct http2_stream *stream, size_t size)
{
    char *text = queue_front(&stream->pipe.in);
    struct http_head head;
    struct field_list list;
    list.count = 0;
    if (!stream->session->side->is_server)
        return !http_parse_request(text, size, &head) && submit_request(stream, &head, &list);
    if (http_parse_response(text, size, &head))
        return false;
    if (head.status < 200 && (stream->outgoing.interim_size += size) > HTTP2_MAX_INTERIM_BYTES)
        return true;
    return submit_response(stream, &head, &list);
}

bool http2_outgoing_pump(struct http2_stream *stream)
{
    struct http2_outgoing *outgoing = &stream->outgoing;
    struct queue *in = &stream->pipe.in;
    while (!outgoing->has_head) {
        size_t size = http_head_size(queue_front(in), queue_length(in), &outgoing->scanned);
        if (!size) {
            stream_receive(&stream->pipe);
            return !stream->pipe.is_at_end;
        }
        if (!submit_head(stream, size))
            return false;
        queue_drop(in, size);
    }
    queue_trim(in);
    if (outgoing->is_deferred)
        nghttp2_session_resume_data(stream->session->library, stream->id);
    outgoing->is_deferred = false;
    return true;
}

void http2_outgoing_free(struct http2_outgoing *outgoing)
{
    queue_free(&outgoing->data);
    *outgoing = (struct http2_outgoing){0};
}
