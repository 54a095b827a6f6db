/* Gives ports their slots and /etc/hosts addresses their indexes, and makes routes of them. */
#pragma once

#include "sandbox/gateway/link.h"
#include "sandbox/gateway/protocol.h"

/* Entries are only appended, so that a route means the same after a reload. */
struct route_numbering {
    port_list ports;
    VECTOR(struct in6_addr) addresses;
};

/*
 * Appends to `routes`, and appends to `needed` the hosts that are allowed, may be asked about or
 * are the proxy. `proxy` may be NULL.
 */
int gateway_plan_routes(struct route_numbering *numbering, const struct policy *policy,
                        const host_list *hosts, const char *proxy, route_list *routes,
                        host_list *needed, struct error *error);
void route_numbering_free(struct route_numbering *numbering);
