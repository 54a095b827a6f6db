/*
 * A strict parser of HTTP/1.1 heads. Whatever two parsers could read differently is refused.
 * It cuts the text into strings in place, and gives NULL or what is wrong, never quoting the text.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    HTTP_MAX_HEAD_SIZE = 64 * 1024,
    HTTP_MAX_FIELDS = 256,
};

enum http_framing {
    HTTP_UNFRAMED, /* a request with no body, or a response that lasts until the close */
    HTTP_SIZED,
    HTTP_CHUNKED,
};

enum http_role {
    HTTP_FIELD_OTHER,
    HTTP_FIELD_HOST,
    HTTP_FIELD_CONTENT_LENGTH,
    HTTP_FIELD_TRANSFER_ENCODING,
    HTTP_FIELD_CONNECTION,
    HTTP_FIELD_UPGRADE,
    HTTP_FIELD_HOP,        /* hop-by-hop or dropped: never forwarded */
    HTTP_FIELD_CREDENTIAL, /* holds the secret that we attached */
};

struct http_field {
    char *name;
    char *value;
    enum http_role role;
};

struct http_head {
    const char *method;    /* NULL in a response */
    const char *target;    /* path and query */
    const char *authority; /* from an absolute target, or NULL; not NUL-terminated */
    size_t authority_length;
    const char *host; /* NULL only in HTTP/1.0 */

    unsigned status; /* 0 in a request */
    char *reason;

    bool is_http10;    /* the version is HTTP/1.0, not 1.1 */
    bool closes;       /* the connection ends after this exchange */
    bool is_websocket; /* it asks for or grants a WebSocket upgrade */
    enum http_framing framing;
    uint64_t content_length;

    size_t field_count;
    struct http_field fields[HTTP_MAX_FIELDS];
};

/* The value of the field with this name: NULL if there is none, and "" if there are several. */
const char *http_field_value(const struct http_head *head, const char *name);
/* Whether a Content-Type, which may be NULL, is gRPC's. That of gRPC-Web is not. */
bool http_is_grpc_type(const char *type);
/* Keeps each field with this name from being forwarded. */
void http_drop_field(struct http_head *head, const char *name);

/* Whether a comma-separated list has the word, in any case. */
bool http_list_has(const char *list, const char *word);

/*
 * Returns the head's size, including its empty line, or 0 if it is incomplete. *scanned starts at 0
 * and saves the next call from searching the same bytes.
 */
size_t http_head_size(const char *text, size_t length, size_t *scanned);

/* size is what http_head_size gave. */
const char *http_parse_request(char *text, size_t size, struct http_head *out);
const char *http_parse_response(char *text, size_t size, struct http_head *out);
const char *http_parse_trailers(char *text, size_t size, struct http_head *out);
