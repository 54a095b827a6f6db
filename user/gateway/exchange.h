/* Serves HTTP/1.1 on a connection: one request and its response at a time, each checked. */
#pragma once

#include "gateway/connection.h"
#include "gateway/http_body.h"
#include "gateway/idle_server.h"

struct exchange {
    char *target;           /* of the current request, as the log has it */
    char *rule;             /* the origin of the rule that decided the request */
    struct buffer attached; /* the credential's header, as last sent */
    struct queue head;      /* the request's head, held while the server is dialed */
    struct http_body request;
    struct http_body response;
    struct buffer request_hop_names; /* the fields that its Connection headers list */
    struct buffer response_hop_names;
    struct idle_server idle;
    size_t scanned;      /* for http_head_size */
    bool has_credential; /* a rule for this host attaches a credential */
    bool asks_head_only; /* the method is HEAD */
    bool asks_websocket;
    bool is_http10;
    bool closes;        /* close the client's connection after this response */
    bool drops_server;  /* close the server's connection after this response */
    bool reuses_server; /* the request went on a kept connection, which is silent so far */
    bool has_response;  /* the response's final head is queued for the client */
};

enum step exchange_start(struct connection *connection, bool with_tls);
void exchange_free(struct exchange *exchange);

/* The rest is for transfer.c. */

enum step exchange_await_next(struct connection *connection);
/*
 * Reports a fault of the client (status 4xx) or the server (5xx), answers unless a response has
 * begun, and ends the connection.
 */
enum step exchange_fail(struct connection *connection, unsigned status, const char *cause);
