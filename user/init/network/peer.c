#include "init/network/peer.h"

#include <sys/param.h>

enum {
    /* The kernel takes an IPv6 address without its scope. */
    SHORTEST_IPV6_ADDRESS = offsetof(struct sockaddr_in6, sin6_scope_id)
};

int peer_read(const struct caller *caller, uint64_t address, uint64_t length, struct peer *out)
{
    *out = (struct peer)PEER_INIT;
    if ((socklen_t)length > sizeof(out->room))
        return -EINVAL;
    out->length = (socklen_t)length;
    return out->length ? caller_read(caller, address, &out->room, out->length) : 0;
}

int peer_write(const struct caller *caller, const struct peer *peer, uint64_t address,
               uint64_t length_address)
{
    int room;
    int result = caller_read(caller, length_address, &room, sizeof(room));
    if (result < 0 || room < 0)
        return result < 0 ? result : -EINVAL;
    size_t size = MIN((socklen_t)room, peer->length);
    if (size && (result = caller_write(caller, address, &peer->room, size)) < 0)
        return result;
    return caller_write(caller, length_address, &peer->length, sizeof(peer->length));
}

void peer_release(struct peer *peer)
{
    close_fd(&peer->file);
}

int peer_endpoint(const struct task_socket *socket, const struct peer *peer, struct endpoint *out)
{
    sa_family_t family = peer->any.sa_family;
    if (peer->length < (family == AF_INET6 && socket->family == AF_INET6
                            ? SHORTEST_IPV6_ADDRESS
                            : sizeof(struct sockaddr_in)))
        return -EINVAL;
    if (family != AF_INET && family != socket->family)
        return -EAFNOSUPPORT;
    *out = endpoint_of(&peer->any);
    return 0;
}

void peer_set_endpoint(struct peer *peer, const struct endpoint *endpoint)
{
    peer->internet.v4.sin_port = htons(endpoint->port);
    if (peer->any.sa_family == AF_INET)
        peer->internet.v4.sin_addr.s_addr = endpoint->address.s6_addr32[3];
    else
        peer->internet.v6.sin6_addr = endpoint->address;
}

void peer_recall(struct peer *peer, const struct socket_record *record)
{
    peer->internet = (union socket_address){.v6 = {.sin6_family = record->asked_family}};
    peer->length =
        record->asked_family == AF_INET ? sizeof(peer->internet.v4) : sizeof(peer->internet.v6);
    peer_set_endpoint(peer, &record->asked);
}

bool peer_hide_gateway(struct peer *peer, const struct socket_record *record)
{
    struct endpoint real = endpoint_of(&peer->any);
    bool is_gateway = record->gateway_port && real.port == record->gateway_port &&
                      address_kind_of(&real.address) == ADDRESS_LOOPBACK;
    if (is_gateway)
        peer_set_endpoint(peer, &record->asked);
    return is_gateway;
}
