#include "init/network/destination.h"

#include "init/network/flows.h"
#include "init/network/listeners.h"
#include "log/causes.h"
#include "policy/net_verdict.h"

enum {
    DNS_PORT = 53
};

struct attempt {
    const struct caller *caller;
    const struct task_socket *socket;
    enum op op;
    enum net_protocol protocol;
    struct endpoint to;
    uint16_t source_port; /* for UDP */
};

static struct in6_addr loopback_like(const struct in6_addr *address)
{
    return IN6_IS_ADDR_V4MAPPED(address) ? address_from_ipv4(INADDR_LOOPBACK) : in6addr_loopback;
}

struct in6_addr destination_address(const struct in6_addr *address)
{
    bool is_unspecified =
        IN6_IS_ADDR_V4MAPPED(address) ? !address->s6_addr32[3] : IN6_IS_ADDR_UNSPECIFIED(address);
    return is_unspecified ? loopback_like(address) : *address;
}

static bool route_covers(const struct route *route, const struct in6_addr *address)
{
    return address_in_range(address, &route->prefix, route->prefix_length);
}

/* A made-up address stands for a name, and the gateway applies the denials to the real one. */
static bool find_gateway(const struct attempt *attempt, bool is_denied, struct endpoint *out)
{
    const struct gateway_routing *routing = &attempt->caller->rules->routing;
    const struct listening_ports *ports = &routing->gateways[0];
    const struct endpoint *to = &attempt->to;
    bool is_tcp = attempt->protocol == NET_TCP;
    uint16_t dns = ports->dns[(IN6_IS_ADDR_V4MAPPED(&to->address) ? 0 : 2) + is_tcp];
    if (to->port == DNS_PORT && dns) {
        *out = (struct endpoint){loopback_like(&to->address), dns};
        return true;
    }
    const struct route *best = NULL;
    for (size_t i = 0; is_tcp && i < routing->route_count; i++) {
        const struct route *route = &routing->routes[i];
        if (to->port && (!route->port || route->port == to->port) &&
            route_covers(route, &to->address) &&
            (!best || !best->port || (route->port && route->prefix_length > best->prefix_length)))
            best = route;
    }
    if (!best || (is_denied && !best->mask))
        return false;
    uint32_t offset = best->base + (ntohl(to->address.s6_addr32[3]) & best->mask);
    *out = (struct endpoint){address_from_ipv4(ROUTE_LOCAL_NETWORK + offset), ports->relay};
    return true;
}

static int note_redirection(const struct attempt *attempt, uint16_t gateway_port)
{
    const struct task_socket *socket = attempt->socket;
    HOLD_RECORDS;
    struct socket_record *record =
        records_add(socket->stand_in < 0 ? socket->fd : socket->stand_in);
    if (!record)
        return -ENOBUFS;
    record->asked = attempt->to;
    record->asked_family = (sa_family_t)socket->family;
    record->gateway_port = gateway_port;
    return 0;
}

/* getaddrinfo(3) connects UDP sockets to sort its answers, and sends nothing. */
static bool is_sorting(const struct attempt *attempt)
{
    if (attempt->protocol != NET_UDP || attempt->op != OP_CONNECT)
        return false;
    const struct init_rules *rules = attempt->caller->rules;
    VECTOR_FOR_EACH (rule, &rules->policy.addresses)
        if (!rule->deny && rule->protocols & NET_TCP &&
            address_rule_covers(rule, &attempt->to.address))
            return true;
    for (size_t i = 0; i < rules->routing.route_count; i++)
        if (route_covers(&rules->routing.routes[i], &attempt->to.address))
            return true;
    return false;
}

/* The launcher adds the name, the rule and the remedy, as it does for the other engine. */
static int conclude(const struct attempt *attempt, int error)
{
    if (!error && !attempt->caller->sandbox->options.log_allowed)
        return 0;
    AUTO_FREE char *target = net_format_address(&attempt->to.address, attempt->to.port);
    struct decision decision = {
        .op = attempt->op,
        .target = target,
        .protocol = attempt->protocol == NET_TCP ? "tcp" : "udp",
        .reason = error == ECONNREFUSED ? CAUSE_TEXT_NO_LISTENER : NULL,
        .is_probe = error == ECONNREFUSED || is_sorting(attempt),
    };
    return caller_decide(attempt->caller, decision, error);
}

static enum listener find_listener(const struct attempt *attempt)
{
    return listener_at(attempt->socket->type, &attempt->to, attempt->source_port);
}

/* A destination that no rule mentions is allowed only if the sandbox's own socket is there. */
static int error_without_rule(const struct attempt *attempt)
{
    if (!is_loopback(&attempt->to.address))
        return EPERM;
    enum listener listener = find_listener(attempt);
    if (listener == LISTENER_CLIENT) {
        struct endpoint server = {loopback_like(&attempt->to.address), attempt->source_port};
        listener = listener_at(SOCK_DGRAM, &server, 0);
        return listener == LISTENER_OWN ? 0 : EPERM;
    }
    if (listener != LISTENER_NONE)
        return listener == LISTENER_OWN ? 0 : EPERM;
    /*
     * A UDP client may connect before its server starts, unless the sandbox cannot bind that port.
     * Else the error is the same as outside, so that a program can wait for its own server.
     */
    uint16_t port = attempt->to.port;
    bool may_wait = attempt->protocol == NET_UDP && attempt->op == OP_CONNECT &&
                    (!port || port >= IPPORT_RESERVED);
    return may_wait ? 0 : ECONNREFUSED;
}

static bool is_others_gateway(const struct attempt *attempt)
{
    const struct in6_addr *address = &attempt->to.address;
    struct in6_addr routes = address_from_ipv4(ROUTE_LOCAL_NETWORK);
    return address_in_range(address, &routes, 96 + ROUTE_LOCAL_PREFIX_LENGTH) &&
           find_listener(attempt) == LISTENER_GATEWAY;
}

/* Chooses the port now, as the kernel would in the call, so that it is known beforehand. */
static uint16_t claim_source_port(const struct task_socket *socket)
{
    uint16_t port = socket_local_end(socket->fd).port;
    if (port)
        return port;
    union socket_address any = {.v6 = {.sin6_family = (sa_family_t)socket->family}};
    (void)bind(socket->fd, &any.any, sizeof(any));
    return socket_local_end(socket->fd).port;
}

static int check_direct(struct attempt *attempt, const struct net_verdict *verdict)
{
    const struct task_socket *socket = attempt->socket;
    bool is_udp = attempt->protocol == NET_UDP;
    if (is_udp && (verdict->allowed || is_loopback(&attempt->to.address)))
        flows_distrust_port(attempt->source_port = claim_source_port(socket));
    if (verdict->origin)
        return conclude(attempt, verdict->allowed && !is_others_gateway(attempt) ? 0 : EPERM);
    bool is_reply = is_udp && flows_have(socket->record.cookie, &attempt->to);
    return conclude(attempt, is_reply ? 0 : error_without_rule(attempt));
}

int destination_refuse_datagrams(const struct caller *caller, enum op op, const char *kind)
{
    struct decision decision = {
        .op = op, .target = kind, .reason = "it needs pidfd_getfd(2), which is refused here"};
    return caller_decide(caller, decision, EPERM);
}

int destination_check(const struct caller *caller, const struct task_socket *socket, enum op op,
                      struct peer *peer)
{
    struct attempt attempt = {.caller = caller,
                              .socket = socket,
                              .op = op,
                              .protocol = socket->type == SOCK_STREAM ? NET_TCP : NET_UDP};
    struct endpoint *to = &attempt.to;
    int result = peer_endpoint(socket, peer, to);
    if (result < 0 || (op == OP_SEND && !to->port))
        return result < 0 ? result : -EINVAL;
    to->address = destination_address(&to->address);
    struct net_verdict verdict =
        net_check_address(caller_policy(caller), attempt.protocol, &to->address, to->port);
    struct endpoint gateway = {0};
    peer->is_gateway = find_gateway(&attempt, verdict.origin && !verdict.allowed, &gateway);
    peer->asked_port = to->port;
    peer_set_endpoint(peer, peer->is_gateway ? &gateway : to);
    if (peer->is_gateway)
        return note_redirection(&attempt, gateway.port);
    result = check_direct(&attempt, &verdict);
    if (result < 0 || socket->stand_in < 0)
        return result;
    return op == OP_SEND ? destination_refuse_datagrams(caller, op, "UDP other than DNS")
                         : note_redirection(&attempt, 0);
}

int destination_greet(const struct caller *caller, const struct task_socket *socket,
                      const struct peer *gateway)
{
    const struct gateway_greeting greeting = {
        .ticket = caller->rules->routing.ticket,
        .inode = socket_inode(socket->stand_in < 0 ? socket->fd : socket->stand_in),
        .port = gateway->asked_port};
    bool is_udp = socket->type == SOCK_DGRAM;
    return sendto(socket->fd, &greeting, sizeof(greeting), MSG_DONTWAIT | MSG_NOSIGNAL,
                  is_udp ? &gateway->any : NULL, is_udp ? gateway->length : 0) < 0
               ? -errno
               : 0;
}

int arrival_check(const struct caller *caller, int type, const struct endpoint *from, uint16_t port)
{
    const struct policy *policy = caller_policy(caller);
    bool is_tcp = type == SOCK_STREAM;
    struct net_verdict sender =
        net_check_address(policy, is_tcp ? NET_TCP : NET_UDP, &from->address, from->port);
    if (!is_tcp && sender.allowed)
        return 0;
    bool is_allowed = net_check_listen(policy, port).allowed && (sender.allowed || !sender.origin);
    AUTO_FREE char *source = net_format_address(&from->address, from->port);
    AUTO_FREE char *target = xasprintf("port %u", port);
    struct decision decision = {
        .op = OP_LISTEN, .target = target, .other = source, .protocol = is_tcp ? "tcp" : "udp"};
    return caller_decide(caller, decision, is_allowed ? 0 : EPERM);
}
