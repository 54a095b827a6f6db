/*
 * How a connection to a name finds the gateway. DNS gives each allowed name a made-up address that
 * holds its index. The kernel turns a connect to it into one to a loopback address that holds the
 * index and the port's slot, and the gateway reads both back with getsockname().
 *
 * A sandbox that asks also has routes for any port, in a slot of their own. The address has no room
 * for the port, so the broker sends it in its greeting, and BPF puts it in the source address.
 *
 * IPv4 addresses here are in host order. Made-up addresses are IPv4 only.
 */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/shared/network.h"

#define ROUTE_NAME_NETWORK 0xc6120000u /* 198.18.0.0/17 */
#define ROUTE_NAME_PREFIX_LENGTH 17
#define ROUTE_LOCAL_NETWORK 0x7f800000u /* 127.128.0.0/9 */
#define ROUTE_LOCAL_PREFIX_LENGTH 9

enum {
    ROUTE_INDEX_BITS = 15,
    ROUTE_INDEX_COUNT = 1 << ROUTE_INDEX_BITS,
    ROUTE_INDEX_MASK = ROUTE_INDEX_COUNT - 1,
    ROUTE_SLOT_COUNT = 255,
    ROUTE_ANY_PORT_SLOT = ROUTE_SLOT_COUNT,
    /* The gateway gives names the indexes from 1; the launcher gives /etc/hosts addresses these. */
    ROUTE_FIRST_HOSTS_INDEX = ROUTE_INDEX_COUNT - 4096,
};

/* TCP to prefix and port goes to ROUTE_LOCAL_NETWORK + base + (address's low 32 bits & mask). */
struct route {
    struct in6_addr prefix; /* IPv4 is held v4-mapped */
    uint8_t prefix_length;  /* of 128 */
    uint16_t port;          /* 0 for any that has no route of its own */
    uint32_t base;
    uint32_t mask;
};

/*
 * Any local program can reach the gateway's ports. A gateway that has a ticket serves only the
 * sockets that send it first, which the broker does for the task. All zeroes is no ticket.
 */
struct gateway_ticket {
    uint8_t bytes[16];
};

/* What the broker sends ahead of the task's bytes. */
struct gateway_greeting {
    struct gateway_ticket ticket;
    uint64_t inode; /* of the socket that the task holds, which may be a stand-in */
    uint64_t port;  /* that the task gave */
};

/* Where connections to names and DNS queries are sent. All zeroes where there is no gateway. */
struct gateway_routing {
    const struct route *routes;
    size_t route_count;
    struct listening_ports gateways[2];
    struct gateway_ticket ticket; /* the first gateway's */
};

static inline uint32_t route_offset(uint32_t slot, uint32_t index)
{
    return slot << ROUTE_INDEX_BITS | index;
}

/* False if local is not an address that a route leads to. */
static inline bool route_decode(uint32_t local, uint32_t *slot, uint32_t *index)
{
    uint32_t offset = local - ROUTE_LOCAL_NETWORK;
    *slot = offset >> ROUTE_INDEX_BITS;
    *index = offset & ROUTE_INDEX_MASK;
    return *slot <= ROUTE_ANY_PORT_SLOT;
}
