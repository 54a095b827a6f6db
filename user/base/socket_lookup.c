#include "base/socket_lookup.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <string.h>

enum {
    LOOPBACK_INDEX = 1
};

union diag_reply {
    struct {
        struct nlmsghdr header;
        union {
            int error; /* of NLMSG_ERROR and NLMSG_DONE */
            struct inet_diag_msg socket;
        };
    };
    char room[1024];
};

struct endpoint endpoint_of(const struct sockaddr *address)
{
    if (address->sa_family != AF_INET && address->sa_family != AF_INET6)
        return (struct endpoint){0};
    /* Both families have the port in the same place. */
    return (struct endpoint){address_of_socket(address),
                             ntohs(((const struct sockaddr_in *)address)->sin_port)};
}

int socket_lookup_open(void)
{
    return socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
}

/* The kernel answers before send(2) returns. */
static int ask(int netlink, uint16_t flags, const struct inet_diag_req_v2 *question,
               union diag_reply *reply)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 question;
    } request = {{sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | flags, 0, 0}, *question};
    *reply = (union diag_reply){.room = {0}};
    if (send(netlink, &request, sizeof(request), 0) < 0 ||
        recv(netlink, reply, sizeof(*reply), 0) < 0)
        return -errno;
    return reply->header.nlmsg_type == SOCK_DIAG_BY_FAMILY ? 0 : reply->error;
}

static void put_address(__be32 words[4], const struct in6_addr *address)
{
    size_t skipped = IN6_IS_ADDR_V4MAPPED(address) ? 12 : 0;
    memcpy(words, address->s6_addr + skipped, sizeof(*address) - skipped);
}

int socket_lookup(int netlink, int protocol, const struct endpoint *to, uint16_t source_port,
                  struct found_socket *out)
{
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&to->address);
    struct endpoint from = {is_ipv4 ? address_from_ipv4(INADDR_LOOPBACK) : in6addr_loopback,
                            source_port};
    return socket_lookup_from(netlink, protocol, to, &from, out);
}

int socket_lookup_from(int netlink, int protocol, const struct endpoint *to,
                       const struct endpoint *from, struct found_socket *out)
{
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&to->address);
    /* For TCP the source is the socket's end, and for UDP it is the packet's. */
    const struct endpoint *source = protocol == IPPROTO_TCP ? to : from;
    const struct endpoint *destination = protocol == IPPROTO_TCP ? from : to;
    struct inet_diag_req_v2 question = {
        .sdiag_family = is_ipv4 ? AF_INET : AF_INET6,
        .sdiag_protocol = (uint8_t)protocol,
        .id = {.idiag_sport = htons(source->port),
               .idiag_dport = htons(destination->port),
               .idiag_if = LOOPBACK_INDEX,
               .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
    };
    put_address(question.id.idiag_src, &source->address);
    put_address(question.id.idiag_dst, &destination->address);
    union diag_reply reply;
    int result = ask(netlink, 0, &question, &reply);
    const struct inet_diag_sockid *id = &reply.socket.id;
    if (result == 0)
        *out = (struct found_socket){.inode = reply.socket.idiag_inode,
                                     .cookie =
                                         (uint64_t)id->idiag_cookie[1] << 32 | id->idiag_cookie[0],
                                     .uid = reply.socket.idiag_uid,
                                     .is_connected = id->idiag_dport != 0,
                                     .is_tied_to_loopback = id->idiag_if == LOOPBACK_INDEX};
    return result;
}

/* A dump of the sockets in no state is empty, and fails only without the module. */
bool socket_lookup_works(int netlink, int protocol)
{
    struct inet_diag_req_v2 nothing = {.sdiag_family = AF_INET,
                                       .sdiag_protocol = (uint8_t)protocol};
    union diag_reply reply;
    return ask(netlink, NLM_F_DUMP, &nothing, &reply) == 0;
}
