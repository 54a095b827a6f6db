/* Serves the sockets that the launcher bound. */
#pragma once

#include "gateway/gateway.h"

/* Notes which were inherited. Call before anything else opens a descriptor. */
void listeners_find(void);
void listeners_serve(struct gateway *gateway);
/* Takes the connections that already wait, and closes them all. */
void listeners_close(void);
