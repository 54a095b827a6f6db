/* Serves HTTP/1.1 on a connection: one request and its response at a time, each checked. */
#pragma once

#include "gateway/connection.h"
#include "gateway/http_body.h"
#include "gateway/idle_server.h"
#include "gateway/tls.h"

struct exchange {
    char *target;             /* of the current request, as the log has it */
    char *rule;               /* the origin of the rule that decided the request */
    char *operation;          /* what that rule found in it, as in request_fit; or NULL */
    struct buffer attached;   /* the credential's header, as last sent */
    struct queue head;        /* the request's head, held while the server is dialed */
    struct buffer text;       /* that head as it was sent, until the request is decided */
    struct queue held;        /* the start of its body, without framing, until then too */
    size_t held_counted;      /* how much of that counts against the limit for all connections */
    size_t held_judged;       /* its length when the rules last asked for more */
    struct buffer git_report; /* the refusal of a push, which waits for the body's end */
    struct buffer replay;     /* a whole request that went to a shared HTTP/2 connection */
    unsigned replays;
    struct http_body request;
    struct http_body response;
    struct buffer request_hop_names; /* the fields that its Connection headers list */
    struct buffer response_hop_names;
    struct idle_server idle;
    struct secret *secret; /* that the request carries or waits for; or NULL */
    uint32_t renewals;     /* that secret's count when it was attached */
    size_t scanned;        /* for http_head_size */
    bool has_credential;   /* a rule for this host attaches a credential */
    bool asks_head_only;   /* the method is HEAD */
    bool asks_websocket;
    bool is_http10;
    bool is_grpc;         /* it came over HTTP/2, with gRPC's Content-Type */
    bool awaits_continue; /* the client has sent Expect: 100-continue */
    bool has_continued;   /* and the gateway has answered that itself */
    bool is_own_user;     /* see admission_is_own_user; false until that is asked */
    bool closes;          /* close the client's connection after this response */
    bool drops_server;    /* close the server's connection after this response */
    bool reuses_server;   /* the request went on a kept connection, which is silent so far */
    bool has_response;    /* the response's final head is queued for the client */
};

enum step exchange_start(struct connection *connection, bool with_tls);
/* What the current request can be sent in. */
enum tls_offer exchange_offer(const struct connection *connection);
void exchange_free(struct exchange *exchange);

/* The rest is for judge.c and transfer.c. */

/* Reports a decision about the current request. */
void exchange_report(struct connection *connection, struct decision decision);
/*
 * Sends the gateway's own response. If the request's body is unread, the connection ends, since the
 * body would be parsed as the next request.
 */
enum step exchange_answer(struct connection *connection, unsigned status, const char *message);
/* Sends the allowed request in `head` to the server, and goes on with its body. */
enum step exchange_forward(struct connection *connection);

/* Sends the request again, which the server has not begun on. False if it was not kept. */
bool exchange_replay(struct connection *connection, enum step *step);
enum step exchange_await_next(struct connection *connection);
/*
 * Reports a fault of the client (status 4xx) or the server (5xx), answers unless a response has
 * begun, and ends the connection.
 */
enum step exchange_fail(struct connection *connection, unsigned status, const char *cause);
