/* Connects through the caller's HTTP proxy, with CONNECT. */
#pragma once

#include "gateway/queue.h"
#include "sandbox/gateway/protocol.h"

/* False if there is no proxy, or NO_PROXY lists the name or a domain above it. */
bool proxy_applies(const struct proxy *proxy, const char *name, uint16_t port);
void proxy_write_connect(const struct proxy *proxy, const char *name, uint16_t port,
                         struct queue *out);
