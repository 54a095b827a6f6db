/* Finding the local TCP or UDP socket that a packet would reach. */
#pragma once

#include <stdint.h>

#include "base/address.h"

struct endpoint {
    struct in6_addr address;
    uint16_t port; /* in host order */
};

struct found_socket {
    uint64_t inode;
    uint64_t cookie; /* 0 if it was found in /proc */
    uint32_t uid;    /* of who made it; 0 if it was found in /proc */
    bool is_connected;
    bool is_tied_to_loopback; /* by SO_BINDTODEVICE; false if it was found in /proc */
};

/* Port 0 and the unspecified address for a socket that has none, or that is of another family. */
struct endpoint endpoint_of(const struct sockaddr *address);

/* A NETLINK_SOCK_DIAG socket, or -1. It serves one thread at a time. */
int socket_lookup_open(void);
/*
 * Asks the kernel about a packet to `to` from this port of the loopback address. `protocol` is
 * IPPROTO_TCP or IPPROTO_UDP. Gives 0 or -errno, which is -ENOENT both if there is no such socket
 * and if the kernel lacks the protocol's diag module.
 */
int socket_lookup(int netlink, int protocol, const struct endpoint *to, uint16_t source_port,
                  struct found_socket *out);
/* The same for a packet from any address of the same family. */
int socket_lookup_from(int netlink, int protocol, const struct endpoint *to,
                       const struct endpoint *from, struct found_socket *out);
/* Whether the kernel has that module. */
bool socket_lookup_works(int netlink, int protocol);
