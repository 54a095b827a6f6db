/* Opens connection->server: look-up, address checks, connect, proxy, TLS. Reports the outcome. */
#pragma once

#include "gateway/connection.h"

struct dial_failure {
    unsigned status; /* the HTTP status to answer with */
    const char *message;
};

/* failure is NULL on success. */
typedef enum step dial_done_fn(struct connection *connection, const struct dial_failure *failure);

enum step dial_start(struct connection *connection, bool with_tls, dial_done_fn *on_done);
void dial_free(struct dial *dial);
