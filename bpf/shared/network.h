/* Network rules as the kernel reads them: a trie of address prefixes, each with a list of rules. */
#pragma once

#include <linux/types.h>

#include "bpf/shared/key.h"

struct address {
    __be32 words[4]; /* an IPv6 address; IPv4 is held v4-mapped */
};

struct prefix_key {
    struct key_head head;   /* its `bits` are the prefix's length, plus 64 */
    __u32 is_ipv4;          /* keeps a short IPv6 prefix from matching IPv4 addresses */
    struct address address; /* zero beyond the prefix */
};

enum net_action {
    NET_ACTION_ALLOW = 1 << 0,
    NET_ACTION_GATEWAY = 1 << 1, /* redirect the connection to the gateway */
    NET_ACTION_DENY = 1 << 2,
};

enum net_protocol_bit {
    PROTOCOL_TCP = 1 << 0,
    PROTOCOL_UDP = 1 << 1,
};

/*
 * A prefix's list continues into the list of the prefix that encloses it. A redirected connection
 * goes to GATEWAY_NETWORK + route_base + (the destination's last 32 bits & route_mask), from which
 * the gateway learns the destination.
 */
struct net_rule {
    __u32 next;       /* the next rule's index, or 0 */
    __u32 route_base; /* for NET_ACTION_GATEWAY: the first route number */
    __u32 route_mask; /* not 0 if the prefix holds the addresses that stand for host names */
    __u16 first_port; /* in host order */
    __u16 last_port;  /* inclusive */
    __u8 protocols;   /* enum net_protocol_bit */
    __u8 action;      /* enum net_action */
};

/* A gateway's ports on the loopback interface, in host order, or zeroes. */
struct listening_ports {
    __u16 relay;  /* takes redirected TCP connections */
    __u16 dns[4]; /* UDP then TCP, for IPv4 and then for IPv6 */
};

#define GATEWAY_NETWORK 0x7f800000U /* 127.128.0.0/9 */
#define GATEWAY_NETMASK 0xff800000U
/* The routes from this number on take any port, and come from GATEWAY_PORT_SOURCE + that port. */
#define GATEWAY_ANY_PORT_ROUTE 0x7f8000U
#define GATEWAY_PORT_SOURCE 0x7f7f0000U /* 127.127.0.0/16 */
/* connect(2) to this address fails with CANARY_ERRNO, which shows that the hook is attached. */
#define CANARY_ADDRESS 0x7ffffffeU
