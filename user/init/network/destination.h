/* The rules for TCP and UDP. bpf/destinations.bpf.c does the same for the other engine. */
#pragma once

#include "init/network/peer.h"

/*
 * Gives 0 if the socket may connect or send there, or -errno, and logs the decision. It may change
 * the address: to the gateway's, which then needs destination_greet, or to loopback for 0.0.0.0.
 */
int destination_check(const struct caller *caller, const struct task_socket *socket, enum op op,
                      struct peer *peer);
/* Sends the gateway its ticket, once a TCP socket is connected or before a UDP socket sends. */
int destination_greet(const struct caller *caller, const struct task_socket *socket,
                      const struct peer *gateway);
/* The same check for a peer that has connected or written to this local port. */
int arrival_check(const struct caller *caller, int type, const struct endpoint *from,
                  uint16_t port);
/* Logs what a stand-in cannot do. Gives -EPERM. */
int destination_refuse_datagrams(const struct caller *caller, enum op op, const char *kind);

static inline bool is_loopback(const struct in6_addr *address)
{
    return IN6_IS_ADDR_V4MAPPED(address) ? address->s6_addr[12] == IN_LOOPBACKNET
                                         : IN6_IS_ADDR_LOOPBACK(address);
}

/* The loopback address of the same family for 0.0.0.0 and ::, which reach this machine. */
struct in6_addr destination_address(const struct in6_addr *address);
