#include "init/network/listeners.h"

#include <netinet/tcp.h>
#include <string.h>

#include "engine/route.h"
#include "init/network/records.h"

/* Under the records' lock. */
static int netlink = -1;
static bool has_diag[2]; /* for UDP, then TCP */

static bool is_own(uint64_t inode, uint64_t cookie)
{
    const struct socket_record *record = records_find(inode, cookie);
    return record && !record->is_inherited && (record->is_listening || record->is_own_udp);
}

/* /proc shows each 32 bits of an address as a number of this machine's byte order. */
static struct in6_addr parse_address(const char *digits)
{
    struct in6_addr address = address_from_ipv4(0);
    size_t words = strlen(digits) / 8;
    for (size_t i = 0; i < words; i++) {
        char word[9] = "";
        memcpy(word, digits + 8 * i, 8);
        address.s6_addr32[4 - words + i] = (uint32_t)strtoul(word, NULL, 16);
    }
    return address;
}

/* /proc does not show IPV6_V6ONLY, so `::` is taken to cover IPv4 too. */
static bool may_receive(const struct in6_addr *bound, const struct in6_addr *to)
{
    return IN6_ARE_ADDR_EQUAL(bound, to) || IN6_IS_ADDR_UNSPECIFIED(bound) ||
           (IN6_IS_ADDR_V4MAPPED(bound) && !bound->s6_addr32[3] && IN6_IS_ADDR_V4MAPPED(to));
}

/* A port is the sandbox's only if every socket in the table that might get the packet is. */
static enum listener search_table(const char *path, int type, const struct endpoint *to,
                                  enum listener found)
{
    AUTO_FCLOSE FILE *table = fopen(path, "re");
    if (!table)
        return errno == ENOENT ? found : LISTENER_OUTSIDE;
    for (char line[256]; found != LISTENER_OUTSIDE && fgets(line, sizeof(line), table);) {
        char address[33], port[5], state[3], inode[21];
        if (sscanf(line, "%*s %32[0-9A-F]:%4s %*s %2s %*s %*s %*s %*s %*s %20s", address, port,
                   state, inode) != 4)
            continue;
        /* The listeners come first. */
        if (type == SOCK_STREAM && strtol(state, NULL, 16) != TCP_LISTEN)
            break;
        struct in6_addr bound = parse_address(address);
        if (strtol(port, NULL, 16) == to->port && may_receive(&bound, &to->address))
            found = is_own(strtoull(inode, NULL, 10), 0) ? LISTENER_OWN : LISTENER_OUTSIDE;
    }
    return found;
}

/* For a kernel without the diag modules. It has no cookies, so stale records must go first. */
static enum listener search_proc(int type, const struct endpoint *to)
{
    bool is_tcp = type == SOCK_STREAM;
    if (!records_prune())
        return LISTENER_OUTSIDE;
    enum listener found =
        search_table(is_tcp ? "/proc/self/net/tcp" : "/proc/self/net/udp", type, to, LISTENER_NONE);
    return search_table(is_tcp ? "/proc/self/net/tcp6" : "/proc/self/net/udp6", type, to, found);
}

static enum listener look_up(int type, const struct endpoint *to, uint16_t source_port)
{
    bool is_tcp = type == SOCK_STREAM;
    int protocol = is_tcp ? IPPROTO_TCP : IPPROTO_UDP;
    HOLD_RECORDS;
    if (netlink < 0)
        netlink = socket_lookup_open();
    struct found_socket found;
    int result = socket_lookup(netlink, protocol, to, source_port, &found);
    has_diag[is_tcp] = has_diag[is_tcp] || result == 0 || socket_lookup_works(netlink, protocol);
    if (!has_diag[is_tcp])
        return search_proc(type, to);
    if (result < 0)
        return result == -ENOENT ? LISTENER_NONE : LISTENER_OUTSIDE;
    if (is_own(found.inode, found.cookie))
        return LISTENER_OWN;
    struct in6_addr routes = address_from_ipv4(ROUTE_LOCAL_NETWORK);
    if (found.is_tied_to_loopback &&
        address_in_range(&to->address, &routes, 96 + ROUTE_LOCAL_PREFIX_LENGTH))
        return LISTENER_GATEWAY;
    return !is_tcp && found.is_connected ? LISTENER_CLIENT : LISTENER_OUTSIDE;
}

/* A connected socket can share an outsider's port, which gets the packets from other addresses. */
enum listener listener_at(int type, const struct endpoint *to, uint16_t source_port)
{
    enum listener listener = look_up(type, to, source_port);
    if (listener != LISTENER_OWN || !source_port)
        return listener;
    listener = look_up(type, to, 0);
    return listener == LISTENER_NONE ? LISTENER_OWN : listener;
}
