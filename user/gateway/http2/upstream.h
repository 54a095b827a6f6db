/* Speaks HTTP/2 to servers. All exchanges for one name and port share its connections. */
#pragma once

#include "gateway/connection.h"

/* Makes connection->server a pipe, for one request, to a connection that has room. */
bool http2_upstream_attach(struct connection *connection);
/* Takes over connection->server, whose handshake has chosen HTTP/2, and leaves such a pipe. */
void http2_upstream_adopt(struct connection *connection);
/* For a reload: no new request uses a connection whose address the old rules checked. */
void http2_upstream_retire_all(void);
