/* IP addresses. An IPv4 address is held as a v4-mapped IPv6 address. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

enum address_kind {
    ADDRESS_PUBLIC,
    ADDRESS_PRIVATE,
    ADDRESS_LOOPBACK,
    ADDRESS_LINK_LOCAL,
    ADDRESS_NOT_UNICAST,
};

/* The argument is in host byte order. */
struct in6_addr address_from_ipv4(uint32_t address);
bool address_parse(const char *text, struct in6_addr *out);
struct in6_addr address_of_socket(const struct sockaddr *socket);
/* Returns the length of the socket address. */
socklen_t address_to_socket(const struct in6_addr *address, uint16_t port,
                            union socket_address *out);

bool address_in_range(const struct in6_addr *address, const struct in6_addr *prefix, unsigned bits);
/* The IPv4 address that a NAT64, 6to4 or compatible address leads to; else the address itself. */
struct in6_addr address_unwrap(const struct in6_addr *address);
enum address_kind address_kind_of(const struct in6_addr *address);
