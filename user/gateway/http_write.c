#include "gateway/http_write.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

static void write_field(struct queue *out, const char *name, const char *value)
{
    size_t name_length = strlen(name);
    size_t value_length = strlen(value);
    char *at = queue_reserve(out, name_length + value_length + 4);
    at = mempcpy(mempcpy(at, name, name_length), ": ", 2);
    at = mempcpy(mempcpy(at, value, value_length), "\r\n", 2);
    out->end = (size_t)(at - out->block);
}

void http_write_fields(struct queue *out, const struct http_head *head)
{
    for (size_t i = 0; i < head->field_count; i++)
        if (head->fields[i].role == HTTP_FIELD_OTHER ||
            head->fields[i].role == HTTP_FIELD_CREDENTIAL)
            write_field(out, head->fields[i].name, head->fields[i].value);
    queue_add_text(out, "\r\n");
}

static void write_framing(struct queue *out, const struct http_head *head)
{
    if (head->framing == HTTP_CHUNKED) {
        write_field(out, "Transfer-Encoding", "chunked");
    } else if (head->framing == HTTP_SIZED) {
        char length[sizeof("18446744073709551615")];
        snprintf(length, sizeof(length), "%" PRIu64, head->content_length);
        write_field(out, "Content-Length", length);
    }
    if (head->is_websocket)
        queue_add_text(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    else if (head->closes)
        write_field(out, "Connection", "close");
    else if (head->is_http10)
        write_field(out, "Connection", "keep-alive");
}

void http_write_request(struct queue *out, const struct http_head *head)
{
    queue_add_text(out, head->method);
    queue_add_text(out, " ");
    queue_add_text(out, head->target);
    queue_add_text(out, head->is_http10 ? " HTTP/1.0\r\n" : " HTTP/1.1\r\n");
    write_field(out, "Host", head->host);
    write_framing(out, head);
    http_write_fields(out, head);
}

void http_write_response(struct queue *out, const struct http_head *head)
{
    char status[] = {(char)('0' + head->status / 100), (char)('0' + head->status / 10 % 10),
                     (char)('0' + head->status % 10), ' '};
    queue_add_text(out, head->is_http10 ? "HTTP/1.0 " : "HTTP/1.1 ");
    queue_add(out, status, sizeof(status));
    queue_add_text(out, head->reason);
    queue_add_text(out, "\r\n");
    write_framing(out, head);
    http_write_fields(out, head);
}

static char *reason_of(unsigned status)
{
    switch (status) {
    case 400:
        return "Bad Request";
    case 403:
        return "Forbidden";
    case 408:
        return "Request Timeout";
    case 431:
        return "Request Header Fields Too Large";
    case 503:
        return "Service Unavailable";
    case 504:
        return "Gateway Timeout";
    default:
        return "Bad Gateway";
    }
}

void http_write_refusal(struct queue *out, unsigned status, const char *message, bool with_body,
                        bool closes)
{
    AUTO_BUFFER struct buffer body = {0};
    buffer_add_text(&body, "bpfsbx: ");
    text_add_printable(&body, message);
    buffer_add_char(&body, '\n');
    struct http_head head = {
        .status = status,
        .reason = reason_of(status),
        .closes = closes,
        .framing = HTTP_SIZED,
        .content_length = body.length,
        .field_count = 2,
        .fields = {{"Content-Type", "text/plain; charset=utf-8", HTTP_FIELD_OTHER},
                   {"X-Content-Type-Options", "nosniff", HTTP_FIELD_OTHER}},
    };
    http_write_response(out, &head);
    if (with_body)
        queue_add(out, body.data, body.length);
}

void http_write_git_report(struct queue *out, const struct buffer *report, bool closes)
{
    struct http_head head = {
        .status = 200,
        .reason = "OK",
        .closes = closes,
        .framing = HTTP_SIZED,
        .content_length = report->length,
        .field_count = 1,
        .fields = {{"Content-Type", "application/x-git-receive-pack-result", HTTP_FIELD_OTHER}},
    };
    http_write_response(out, &head);
    queue_add(out, report->data, report->length);
}

void http_write_grpc_refusal(struct queue *out, unsigned status, const char *message, bool closes)
{
    AUTO_BUFFER struct buffer encoded = {0};
    buffer_add_text(&encoded, "bpfsbx: ");
    for (const unsigned char *at = (const unsigned char *)message; *at; at++)
        buffer_printf(&encoded, *at < ' ' || *at > '~' || *at == '%' ? "%%%02X" : "%c", *at);
    /* PERMISSION_DENIED, UNAVAILABLE and INTERNAL. */
    char *code = status == 403 ? "7" : status >= 500 ? "14" : "13";
    struct http_head head = {
        .status = 200,
        .reason = "OK",
        .closes = closes,
        .framing = HTTP_SIZED,
        .field_count = 3,
        .fields = {{"Content-Type", "application/grpc", HTTP_FIELD_OTHER},
                   {"grpc-status", code, HTTP_FIELD_OTHER},
                   {"grpc-message", encoded.data, HTTP_FIELD_OTHER}},
    };
    http_write_response(out, &head);
}
