/* Checks one request by its Host, method, path, body and credentials. */
#pragma once

#include "gateway/http_head.h"
#include "policy/request/fit.h"
#include "sandbox/gateway/protocol.h"

struct request_context {
    const struct policy *policy;
    const struct settings *settings;
    const char *name; /* that the client connected to, like the port */
    uint16_t port;
    bool is_tls;
    struct request_body body; /* as much as has been read */
    /* Asked only before a secret goes to a request without a placeholder. */
    bool (*is_own_user)(void *client);
    void *client;
};

/* The caller frees the fit. */
struct request_verdict {
    const char *refusal;    /* NULL if allowed, else the reason */
    const char *rule;       /* NULL if there is none */
    const char *other_host; /* the Host, where that is why it is refused */
    struct request_fit fit; /* with FIT_NEEDS_BODY nothing is decided yet */
    bool is_unlisted;       /* refused only because no entry of the rule matches */
    bool is_inspected;
    bool has_credential;   /* a rule for the host has one, even if this request does not use it */
    struct secret *secret; /* the one that was attached, or NULL */
};

/*
 * If the request is to carry the secret, puts the header's real value in `attached` and points a
 * field of the head at it.
 */
struct request_verdict request_check(const struct request_context *context, struct http_head *head,
                                     struct buffer *attached);
