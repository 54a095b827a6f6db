/* Serves HTTP/2 to the task. Each stream gets an exchange, which a later stream may use again. */
#pragma once

#include "gateway/connection.h"

/* The client's TLS handshake is done, and has chosen HTTP/2. */
enum step http2_downstream_start(struct connection *connection);
