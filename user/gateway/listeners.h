/* Serves the sockets that the launcher bound. */
#pragma once

#include "gateway/gateway.h"

/* Records which listeners were inherited. Call it before anything else opens a descriptor. */
void listeners_find(void);
void listeners_serve(struct gateway *gateway);
/* Accepts the pending connections, and stops listening. */
void listeners_close(void);
