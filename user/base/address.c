#include "base/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/cleanup.h"

/* clang-format off */
#define IPV4(first, second) {{{[10] = 0xff, 0xff, first, second}}}
#define IPV6(...) {{{__VA_ARGS__}}}
/* clang-format on */

struct in6_addr address_from_ipv4(uint32_t address)
{
    struct in6_addr mapped = IPV4(0, 0);
    mapped.s6_addr32[3] = htonl(address);
    return mapped;
}

bool address_parse(const char *text, struct in6_addr *out)
{
    struct in_addr ipv4;
    if (inet_pton(AF_INET, text, &ipv4) != 1)
        return inet_pton(AF_INET6, text, out) == 1;
    *out = address_from_ipv4(ntohl(ipv4.s_addr));
    return true;
}

struct in6_addr address_of_socket(const struct sockaddr *socket)
{
    if (socket->sa_family == AF_INET)
        return address_from_ipv4(ntohl(((const struct sockaddr_in *)socket)->sin_addr.s_addr));
    return ((const struct sockaddr_in6 *)socket)->sin6_addr;
}

socklen_t address_to_socket(const struct in6_addr *address, uint16_t port,
                            union socket_address *out)
{
    if (IN6_IS_ADDR_V4MAPPED(address)) {
        out->v4 = (struct sockaddr_in){
            .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {address->s6_addr32[3]}};
        return sizeof(out->v4);
    }
    out->v6 = (struct sockaddr_in6){
        .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = *address};
    return sizeof(out->v6);
}

bool address_in_range(const struct in6_addr *address, const struct in6_addr *prefix, unsigned bits)
{
    unsigned whole = bits / 8;
    return !memcmp(address, prefix, whole) &&
           (bits % 8 == 0 ||
            !((address->s6_addr[whole] ^ prefix->s6_addr[whole]) >> (8 - bits % 8)));
}

struct in6_addr address_unwrap(const struct in6_addr *address)
{
    static const struct in6_addr nat64 = IPV6(0, 0x64, 0xff, 0x9b);
    static const struct in6_addr six_to_four = IPV6(0x20, 0x02);
    struct in6_addr inner = IPV4(0, 0);
    if (address_in_range(address, &nat64, 96) || IN6_IS_ADDR_V4COMPAT(address))
        inner.s6_addr32[3] = address->s6_addr32[3];
    else if (address_in_range(address, &six_to_four, 16))
        memcpy(&inner.s6_addr[12], &address->s6_addr[2], sizeof(struct in_addr));
    else
        return *address;
    return inner;
}

enum address_kind address_kind_of(const struct in6_addr *address)
{
    static const struct {
        struct in6_addr prefix;
        unsigned bits;
        enum address_kind kind;
    } ranges[] = {
        {IPV4(0, 0), 96 + 8, ADDRESS_LOOPBACK},
        {IPV4(127, 0), 96 + 8, ADDRESS_LOOPBACK},
        {IPV6(0), 127, ADDRESS_LOOPBACK},
        {IPV4(169, 254), 96 + 16, ADDRESS_LINK_LOCAL},
        {IPV6(0xfe, 0x80), 10, ADDRESS_LINK_LOCAL},
        {IPV4(224, 0), 96 + 4, ADDRESS_NOT_UNICAST},
        {IPV4(255, 255), 96 + 16, ADDRESS_NOT_UNICAST},
        {IPV6(0xff), 8, ADDRESS_NOT_UNICAST},
        {IPV4(10, 0), 96 + 8, ADDRESS_PRIVATE},
        {IPV4(100, 64), 96 + 10, ADDRESS_PRIVATE},
        {IPV4(172, 16), 96 + 12, ADDRESS_PRIVATE},
        {IPV4(192, 0), 96 + 24, ADDRESS_PRIVATE},
        {IPV4(192, 168), 96 + 16, ADDRESS_PRIVATE},
        {IPV4(240, 0), 96 + 4, ADDRESS_PRIVATE},
        {IPV6(0, 0x64, 0xff, 0x9b, 0, 1), 48, ADDRESS_PRIVATE},
        {IPV6(0xfc), 7, ADDRESS_PRIVATE},
        {IPV6(0xfe, 0xc0), 10, ADDRESS_PRIVATE},
    };
    struct in6_addr plain = address_unwrap(address);
    for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
        if (address_in_range(&plain, &ranges[i].prefix, ranges[i].bits))
            return ranges[i].kind;
    return ADDRESS_PUBLIC;
}
