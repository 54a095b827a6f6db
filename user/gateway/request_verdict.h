/* Checks one request by its Host, method, path and credentials. */
#pragma once

#include "gateway/http_head.h"
#include "sandbox/gateway/protocol.h"

struct request_context {
    const struct policy *policy;
    const struct settings *settings;
    const char *name;
    uint16_t port;
    bool is_tls;
};

struct request_verdict {
    const char *refusal;    /* NULL if allowed, else the reason */
    const char *rule;       /* NULL if there is none */
    const char *other_host; /* the Host, where that is why it is refused */
    bool is_unlisted;       /* refused only because no entry of `requests` matches */
    bool is_inspected;
    bool has_credential; /* the host has, whether or not this request uses it */
};

/* Where the secret is due, fills attached with the header's real value and points head at it. */
struct request_verdict request_check(const struct request_context *context, struct http_head *head,
                                     struct buffer *attached);
