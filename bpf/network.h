/* Checking a TCP or UDP destination, for the programs on system calls and those on packets. */
#pragma once

#include <linux/in.h>

#include <bpf/bpf_endian.h>

#include "bpf/socket_state.h"

/* A peer that has written to a UDP socket, and may be answered. */
struct flow {
    __u64 socket;           /* the local socket's cookie */
    struct address address; /* the peer's */
    __u64 port;             /* the peer's, in host order */
};

DEFINE_MAP(flows, BPF_MAP_TYPE_LRU_HASH, struct flow, __u8, 4096, 0);

enum listener {
    LISTENER_UNKNOWN, /* not looked for: the destination is not this host's loopback */
    LISTENER_NONE,
    LISTENER_FOUND,
    LISTENER_GATEWAY,
};

enum gateway_choice {
    GATEWAY_FIRST,
    GATEWAY_SECOND,
    GATEWAY_NONE,
};

/*
 * The daemon loads these programs a second time, for the root cgroup. A sandbox's sockets pass both
 * sets, and the second leaves them alone.
 */
extern const volatile int is_for_host;

static __always_inline bool is_checked_elsewhere(const struct socket_state *state)
{
    return is_for_host && state && state->owner.sandbox && !is_container(state->owner.sandbox);
}

struct net_request {
    struct event event;              /* holds the destination */
    struct principal listener_owner; /* of the local socket at the destination */
    __u32 listener;                  /* enum listener */
    __u32 is_reply;                  /* whether the destination is in `flows` */
    __u32 silent;                    /* log it only if it is dropped */
    __u32 gateway;                   /* enum gateway_choice */
    /* Results */
    __u32 recheck;     /* see socket_state.recheck */
    __u32 new_address; /* IPv4, in host order; 0 is the loopback address of the same family */
    __u32 new_port;    /* in host order */
};

/* Each returns 0, -errno or LAYER_REDIRECTED, and leaves in `who` the layers not yet checked. */
int destination_verdict(struct principal *who, struct net_request *request);
/* The same for the scopes alone, of which only one may redirect. */
int check_in_scopes(const struct principal *who, struct net_request *request);
int check_arrival(struct principal *who, struct net_request *request);

static __always_inline struct address from_ipv4(__be32 address)
{
    return (struct address){{0, 0, bpf_htonl(0xffff), address}};
}

static __always_inline bool is_ipv4(const struct address *address)
{
    return !address->words[0] && !address->words[1] && address->words[2] == bpf_htonl(0xffff);
}

static __always_inline bool is_ipv6_number(const struct address *address, __u32 number)
{
    return !(address->words[0] | address->words[1] | address->words[2]) &&
           address->words[3] == bpf_htonl(number);
}

static __always_inline bool is_loopback(const struct address *address)
{
    return is_ipv4(address) ? bpf_ntohl(address->words[3]) >> 24 == 127
                            : is_ipv6_number(address, 1);
}

static __always_inline bool is_reply(__u64 socket, const struct event *destination)
{
    struct flow flow = {
        .socket = socket, .address = destination->address, .port = destination->port};
    return destination->protocol == PROTOCOL_UDP && bpf_map_lookup_elem(&flows, &flow);
}

/* Finds the socket that a packet from this port to the request's destination would reach. */
static __always_inline void find_listener(void *context, struct net_request *request,
                                          __u16 source_port)
{
    const struct event *to = &request->event;
    struct bpf_sock_tuple tuple = {0};
    __u32 size = sizeof(tuple.ipv4);
    if (is_ipv4(&to->address)) {
        tuple.ipv4.saddr = bpf_htonl(INADDR_LOOPBACK);
        tuple.ipv4.daddr = to->address.words[3];
        tuple.ipv4.sport = bpf_htons(source_port);
        tuple.ipv4.dport = bpf_htons(to->port);
    } else {
        size = sizeof(tuple.ipv6);
        tuple.ipv6.saddr[3] = bpf_htonl(1);
        __builtin_memcpy(tuple.ipv6.daddr, &to->address, sizeof(to->address));
        tuple.ipv6.sport = bpf_htons(source_port);
        tuple.ipv6.dport = bpf_htons(to->port);
    }
    struct bpf_sock *found =
        to->protocol == PROTOCOL_TCP
            ? bpf_sk_lookup_tcp(context, &tuple, size, (__u64)BPF_F_CURRENT_NETNS, 0)
            : bpf_sk_lookup_udp(context, &tuple, size, (__u64)BPF_F_CURRENT_NETNS, 0);
    request->listener = LISTENER_NONE;
    if (!found)
        return;
    bool is_gateway = found->bound_dev_if == LOOPBACK_IFINDEX && is_ipv4(&to->address) &&
                      (bpf_ntohl(to->address.words[3]) & GATEWAY_NETMASK) == GATEWAY_NETWORK;
    request->listener = is_gateway ? LISTENER_GATEWAY : LISTENER_FOUND;
    request->listener_owner = owner_of(found);
    bpf_sk_release(found);
}
