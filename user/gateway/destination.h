/* Checks the addresses that an allowed name resolves to, since the name's owner chooses them. */
#pragma once

#include "gateway/gateway.h"

struct destination_verdict {
    bool allowed;
    const char *denial; /* the origin of the address rule that denies it, or NULL */
    const char *reason; /* completes "the address is ..." */
};

/* Returns a netlink socket for route queries, or -1. */
int destination_open_routes(void);
struct destination_verdict destination_check(const struct gateway *gateway,
                                             const struct in6_addr *address, uint16_t port,
                                             bool is_exact_name);
