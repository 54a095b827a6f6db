/* Checks one request by its Host, method, path and credentials. */
#pragma once

#include "gateway/http_head.h"
#include "sandbox/gateway/protocol.h"

struct request_context {
    const struct policy *policy;
    const struct settings *settings;
    const char *name; /* that the client connected to, like the port */
    uint16_t port;
    bool is_tls;
};

struct request_verdict {
    const char *refusal;    /* NULL if allowed, else the reason */
    const char *rule;       /* NULL if there is none */
    const char *other_host; /* the Host, where that is why it is refused */
    bool is_unlisted;       /* refused only because no entry of `requests` matches */
    bool is_inspected;
    bool has_credential; /* a rule for the host has one, even if this request does not use it */
};

/*
 * If the request is to carry the secret, puts the header's real value in `attached` and points the
 * head's field at it.
 */
struct request_verdict request_check(const struct request_context *context, struct http_head *head,
                                     struct buffer *attached);
