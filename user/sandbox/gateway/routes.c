#include "sandbox/gateway/routes.h"

#include <string.h>

#include "base/address.h"
#include "base/host_name.h"
#include "policy/net_verdict.h"

enum {
    MAX_HOSTS_ADDRESSES = ROUTE_INDEX_COUNT - ROUTE_FIRST_HOSTS_INDEX,
};

static void add_route(route_list *routes, struct route route)
{
    VECTOR_FOR_EACH (known, routes)
        if (known->base == route.base)
            return;
    *VECTOR_PUSH(routes) = route;
}

static int add_name_route(port_list *ports, const struct name_rule *rule, route_list *routes,
                          struct error *error)
{
    uint32_t slot = 0;
    while (slot < ports->count && ports->items[slot] != rule->port)
        slot++;
    if (slot == ROUTE_SLOT_COUNT)
        return error_set(error, E2BIG, "%s: name rules may use at most %d different ports",
                         rule->origin.text, ROUTE_SLOT_COUNT);
    if (slot == ports->count)
        *VECTOR_PUSH(ports) = rule->port;
    add_route(routes, (struct route){.prefix = address_from_ipv4(ROUTE_NAME_NETWORK),
                                     .prefix_length = 96 + ROUTE_NAME_PREFIX_LENGTH,
                                     .port = rule->port,
                                     .base = route_offset(slot, 0),
                                     .mask = ROUTE_INDEX_MASK});
    return 0;
}

static int add_host_routes(struct route_numbering *numbering, const struct policy *policy,
                           struct host_entry *host, route_list *routes, struct error *error)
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
    return 0;
}

int gateway_plan_routes(struct route_numbering *numbering, const struct policy *policy,
                        const host_list *hosts, const char *proxy, route_list *routes,
                        host_list *needed, struct error *error)
{
    int result = 0;
    VECTOR_FOR_EACH (rule, &policy->names)
        if (!rule->deny && (result = add_name_route(&numbering->ports, rule, routes, error)) < 0)
            return result;

    VECTOR_FOR_EACH (host, hosts) {
        bool allowed = net_check_name(policy, host->name, 0).allowed;
        if (!allowed && (!proxy || strcmp(proxy, host->name) != 0))
            continue;
        struct host_entry *entry = VECTOR_PUSH(needed);
        *entry = (struct host_entry){.name = xstrdup(host->name), .address = host->address};
        if (allowed && (result = add_host_routes(numbering, policy, entry, routes, error)) < 0)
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
