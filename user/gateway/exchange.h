/* Serves HTTP/1.1 on a connection: one request and its response at a time, each checked. */
#pragma once

#include "gateway/connection.h"
#include "gateway/http_body.h"
#include "gateway/idle_server.h"

struct exchange {
    char *target;           /* of the current request, as the log has it */
    char *rule;             /* that decided it */
    struct buffer attached; /* the credential's header, as last sent */
    struct queue head;      /* waits here while the server is dialed */
    struct http_body request;
    struct http_body response;
    struct buffer request_hop_names;
    struct buffer response_hop_names;
    struct idle_server idle;
    size_t scanned;
    bool has_credential;
    bool asks_head_only;
    bool asks_websocket;
    bool is_http10;
    bool closes;
    bool drops_server;  /* after this response */
    bool reuses_server; /* and has heard nothing from it since the request */
    bool has_response;  /* its final head is on the way to the client */
};

enum step exchange_start(struct connection *connection, bool with_tls);
void exchange_free(struct exchange *exchange);

/* The rest is for transfer.c. */

enum step exchange_await_next(struct connection *connection);
/* Reports a fault of the client's (status 4xx) or the server's, answers if it still can, and ends.
 */
enum step exchange_fail(struct connection *connection, unsigned status, const char *cause);
