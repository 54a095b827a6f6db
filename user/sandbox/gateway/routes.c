#include "sandbox/gateway/routes.h"

#include <ifaddrs.h>
#include <string.h>

#include "base/address.h"
#include "base/host_name.h"
#include "base/socket_lookup.h"
#include "policy/destination.h"
#include "policy/net_verdict.h"
#include "policy/unlisted.h"

enum {
    MAX_HOSTS_ADDRESSES = ROUTE_INDEX_COUNT - ROUTE_FIRST_HOSTS_INDEX,
    /* In the slot for any port, the last two indexes are the canary and a broadcast address. */
    MAX_ASKED_HOSTS_ADDRESSES = MAX_HOSTS_ADDRESSES - 2,
};

static void add_route(route_list *routes, struct route route)
{
    VECTOR_FOR_EACH (known, routes)
        if (known->base == route.base)
            return;
    *VECTOR_PUSH(routes) = route;
}

static void add_names_route(route_list *routes, uint16_t port, uint32_t slot)
{
    add_route(routes, (struct route){.prefix = address_from_ipv4(ROUTE_NAME_NETWORK),
                                     .prefix_length = 96 + ROUTE_NAME_PREFIX_LENGTH,
                                     .port = port,
                                     .base = route_offset(slot, 0),
                                     .mask = ROUTE_INDEX_MASK});
}

/* False if no slot is left. */
static bool route_port(port_list *ports, uint16_t port, route_list *routes)
{
    uint32_t slot = 0;
    while (slot < ports->count && ports->items[slot] != port)
        slot++;
    if (slot == ROUTE_SLOT_COUNT)
        return false;
    if (slot == ports->count)
        *VECTOR_PUSH(ports) = port;
    add_names_route(routes, port, slot);
    return true;
}

/* The usual two ports get slots, which also work for a socket that the task has bound. */
static void route_unlisted(port_list *ports, route_list *routes)
{
    (void)route_port(ports, PORT_HTTPS, routes);
    (void)route_port(ports, PORT_HTTP, routes);
    add_names_route(routes, 0, ROUTE_ANY_PORT_SLOT);
}

/* No answer opens this machine or its link, and the sandbox's own servers must stay in reach. */
static bool is_elsewhere(const struct in6_addr *address)
{
    enum address_kind kind = address_kind_of(address);
    struct ifaddrs *interfaces = NULL;
    if ((kind != ADDRESS_PUBLIC && kind != ADDRESS_PRIVATE) || getifaddrs(&interfaces) < 0)
        return false;
    bool is_own = false;
    for (const struct ifaddrs *each = interfaces; each && !is_own; each = each->ifa_next) {
        struct endpoint own = each->ifa_addr ? endpoint_of(each->ifa_addr) : (struct endpoint){0};
        is_own = IN6_ARE_ADDR_EQUAL(&own.address, address);
    }
    freeifaddrs(interfaces);
    return !is_own;
}

static int add_host_routes(struct route_numbering *numbering, const struct policy *policy,
                           struct host_entry *host, bool is_asked, route_list *routes,
                           struct error *error)
{
    uint32_t at = 0;
    while (at < numbering->addresses.count &&
           !IN6_ARE_ADDR_EQUAL(&numbering->addresses.items[at], &host->address))
        at++;
    if (at == MAX_HOSTS_ADDRESSES)
        return error_set(error, E2BIG, "allowed names have more than %d addresses in /etc/hosts",
                         MAX_HOSTS_ADDRESSES);
    if (at == numbering->addresses.count)
        *VECTOR_PUSH(&numbering->addresses) = host->address;
    host->index = ROUTE_FIRST_HOSTS_INDEX + at;

    for (uint32_t slot = 0; slot < numbering->ports.count; slot++) {
        uint16_t port = numbering->ports.items[slot];
        if (net_check_name(policy, host->name, port).allowed)
            add_route(routes, (struct route){.prefix = host->address,
                                             .prefix_length = 128,
                                             .port = port,
                                             .base = route_offset(slot, host->index)});
    }
    if (is_asked)
        add_route(routes, (struct route){.prefix = host->address,
                                         .prefix_length = 128,
                                         .base = route_offset(ROUTE_ANY_PORT_SLOT, host->index)});
    return 0;
}

int gateway_plan_routes(struct route_numbering *numbering, const struct policy *policy,
                        const host_list *hosts, const char *proxy, route_list *routes,
                        host_list *needed, struct error *error)
{
    int result = 0;
    VECTOR_FOR_EACH (rule, &policy->names)
        if (!rule->deny && !route_port(&numbering->ports, rule->port, routes))
            return error_set(error, E2BIG, "%s: name rules may use at most %d different ports",
                             rule->origin.text, ROUTE_SLOT_COUNT);
    if (policy->ask.text)
        route_unlisted(&numbering->ports, routes);

    VECTOR_FOR_EACH (host, hosts) {
        bool allowed = net_check_name(policy, host->name, 0).allowed;
        /* A denied name too, so that it is not taken for an unlisted one at the same address. */
        bool may_ask = policy->ask.text && numbering->addresses.count < MAX_ASKED_HOSTS_ADDRESSES &&
                       is_elsewhere(&host->address);
        bool is_asked = may_ask && unlisted_is_asked(policy, host->name, 0);
        if (!allowed && !may_ask && (!proxy || strcmp(proxy, host->name) != 0))
            continue;
        struct host_entry *entry = VECTOR_PUSH(needed);
        *entry = (struct host_entry){.name = xstrdup(host->name), .address = host->address};
        if ((allowed || may_ask) &&
            (result = add_host_routes(numbering, policy, entry, is_asked, routes, error)) < 0)
            return result;
    }
    return 0;
}

void route_numbering_free(struct route_numbering *numbering)
{
    free(numbering->ports.items);
    free(numbering->addresses.items);
    *numbering = (struct route_numbering){0};
}
