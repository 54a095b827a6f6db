#include "gateway/destination.h"

#include <linux/rtnetlink.h>
#include <string.h>

#include "base/address.h"
#include "policy/net_verdict.h"

int destination_open_routes(void)
{
    return socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK, NETLINK_ROUTE);
}

/*
 * Asks the kernel at each connect, since addresses change. If netlink fails, the address counts as
 * this machine's and is refused.
 */
static bool is_own(int route_socket, const struct in6_addr *address)
{
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(address);
    size_t size = is_ipv4 ? sizeof(struct in_addr) : sizeof(*address);
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr attribute;
        uint8_t rest[1024];
    } message = {
        .header = {.nlmsg_len = (uint32_t)(NLMSG_LENGTH(sizeof(struct rtmsg)) + RTA_LENGTH(size)),
                   .nlmsg_type = RTM_GETROUTE,
                   .nlmsg_flags = NLM_F_REQUEST},
        .route = {.rtm_family = is_ipv4 ? AF_INET : AF_INET6, .rtm_dst_len = (uint8_t)(size * 8)},
        .attribute = {.rta_len = (uint16_t)RTA_LENGTH(size), .rta_type = RTA_DST},
    };
    memcpy(message.rest, address->s6_addr + sizeof(*address) - size, size);
    if (send(route_socket, &message, message.header.nlmsg_len, 0) < 0 ||
        recv(route_socket, &message, sizeof(message), 0) < (ssize_t)NLMSG_LENGTH(sizeof(int)))
        return true;
    /* An error reply says that there is no route, which the connect will report. */
    return message.header.nlmsg_type == RTM_NEWROUTE && message.route.rtm_type != RTN_UNICAST;
}

static const char *refusal_reason(const struct gateway *gateway, const struct in6_addr *address,
                                  bool is_exact_name)
{
    enum address_kind kind = address_kind_of(address);
    if (kind == ADDRESS_LOOPBACK)
        return "a loopback address";
    if (kind == ADDRESS_LINK_LOCAL)
        return "link-local";
    if (kind == ADDRESS_NOT_UNICAST)
        return "not one host's";
    if (is_own(gateway->route_socket, address))
        return "this machine's own";
    return kind == ADDRESS_PRIVATE && !is_exact_name ? "private, and the rule is a wildcard" : NULL;
}

struct destination_verdict destination_check(const struct gateway *gateway,
                                             const struct in6_addr *address, uint16_t port,
                                             bool is_exact_name)
{
    struct in6_addr inner = address_unwrap(address);
    struct net_verdict outer = net_check_address(&gateway->rules.policy, NET_TCP, address, port);
    struct net_verdict wrapped = net_check_address(&gateway->rules.policy, NET_TCP, &inner, port);
    const struct origin *denial = !outer.allowed && outer.origin ? outer.origin
                                  : !wrapped.allowed             ? wrapped.origin
                                                                 : NULL;
    if (denial)
        return (struct destination_verdict){.denial = denial->text, .reason = "denied"};
    const char *reason = outer.allowed ? NULL : refusal_reason(gateway, address, is_exact_name);
    return (struct destination_verdict){.allowed = !reason, .reason = reason};
}
