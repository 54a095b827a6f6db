/* The network rules. user/policy/net_verdict.c is the reference for them. */
#include "bpf/network.h"

DEFINE_TABLE(prefixes, struct prefix_key, __u32, ADDRESS_ROOM);
DEFINE_TABLE(net_rules, struct list_key, struct net_rule, ADDRESS_ROOM);

enum {
    MAX_NET_RULES = 1 << 16,
    DNS_PORT = 53,
    /* Some rule allows TCP there, so a UDP connect is only a look-up sorting its answers. */
    SEEN_TCP_GRANT = 1 << 7,
    /* The address stands for a host name. The gateway applies the denials to the real address. */
    SEEN_NAME_ADDRESS = 1 << 6,
};

struct rule_search {
    struct list_key key;
    __u32 actions;
    __u32 route;
};

struct rule_walk {
    struct rule_search *search;
    const struct event *to;
};

__noinline int match_rule(struct rule_search *search, const struct event *to)
{
    const struct net_rule *rule = search ? LOOK_UP(net_rules, search->key) : NULL;
    if (!rule || !to)
        return 1;
    if (rule->action != NET_ACTION_DENY && rule->protocols & PROTOCOL_TCP)
        search->actions |= SEEN_TCP_GRANT;
    if (rule->protocols & to->protocol && to->port >= rule->first_port &&
        to->port <= rule->last_port) {
        if (rule->action == NET_ACTION_GATEWAY &&
            (!(search->actions & NET_ACTION_GATEWAY) || search->route >= GATEWAY_ANY_PORT_ROUTE))
            search->route = rule->route_base + (bpf_ntohl(to->address.words[3]) & rule->route_mask);
        search->actions |= rule->action | (rule->route_mask ? SEEN_NAME_ADDRESS : 0);
    }
    search->key.index = rule->next;
    return !rule->next;
}

static long rule_step(__u32 index, struct rule_walk *walk)
{
    return stop_if(match_rule(walk->search, walk->to));
}

__noinline int match_list(struct rule_search *search, const struct event *to)
{
    if (!search || !search->key.index)
        return 0;
    struct rule_walk walk = {.search = search, .to = to};
    bpf_loop(MAX_NET_RULES, rule_step, &walk, 0);
    if (search->key.index)
        search->actions |= NET_ACTION_DENY;
    return 0;
}

static __always_inline void match_address(const struct plan *plan, const struct event *to,
                                          struct rule_search *search)
{
    struct prefix_key key = {.head = {WHOLE_KEY(sizeof(key)), plan->serial},
                             .is_ipv4 = is_ipv4(&to->address),
                             .address = to->address};
    const __u32 *first = bpf_map_lookup_elem(&prefixes, &key);
    *search = (struct rule_search){.key = list_key_of(plan, first ? *first : 0)};
    match_list(search, to);
}

static __always_inline int redirect(struct net_request *request, __u32 address, __u32 port)
{
    request->new_address = address;
    request->new_port = port;
    return LAYER_REDIRECTED;
}

/* A destination that no rule mentions is allowed only if the sandbox's own socket listens there. */
static __always_inline int check_local(const struct plan *plan, struct net_request *request)
{
    struct event *to = &request->event;
    if (request->is_reply)
        return 0;
    bool sends_nothing = to->protocol == PROTOCOL_UDP && to->op == EVENT_CONNECT;
    if (request->listener == LISTENER_NONE && !sends_nothing) {
        /* The same error as outside, so that a program can wait for its own server to start. */
        to->cause = CAUSE_NO_LISTENER;
        return -ECONNREFUSED;
    }
    if (request->listener == LISTENER_UNKNOWN ||
        (request->listener == LISTENER_FOUND && !plan_contains(plan, &request->listener_owner)))
        return -EPERM;
    request->recheck = true;
    to->facts[0] |= FACT_OWN;
    return 0;
}

__noinline int check_destination_in_layer(const struct plan *plan, struct net_request *request)
{
    if (!plan || !request)
        return -EPERM;
    struct event *to = &request->event;
    const struct listening_ports *gateway = &plan->gateways[request->gateway & GATEWAY_SECOND];
    /* A scope in audit mode stops redirecting when its daemon dies, so that DNS keeps working. */
    bool may_redirect =
        request->gateway != GATEWAY_NONE && (~plan->flags & (PLAN_AUDIT | PLAN_LOOSE));
    __u16 dns_port = gateway->dns[(is_ipv4(&to->address) ? 0 : 2) + (to->protocol == PROTOCOL_TCP)];
    if (to->port == DNS_PORT && dns_port && may_redirect)
        return redirect(request, 0, dns_port);

    struct rule_search search;
    match_address(plan, to, &search);
    to->cause = CAUSE_RULES;
    to->facts[0] = 0;
    if (search.actions & SEEN_NAME_ADDRESS && may_redirect)
        search.actions &= ~(__u32)NET_ACTION_DENY;
    int error = 0;
    if (search.actions & NET_ACTION_DENY ||
        (request->listener == LISTENER_GATEWAY && !plan_contains(plan, &request->listener_owner)))
        error = -EPERM;
    else if (search.actions & NET_ACTION_GATEWAY && may_redirect)
        return redirect(request, GATEWAY_NETWORK + search.route, gateway->relay);
    else if (!(search.actions & NET_ACTION_ALLOW))
        error = check_local(plan, request);

    if (to->protocol == PROTOCOL_UDP && to->op == EVENT_CONNECT && search.actions & SEEN_TCP_GRANT)
        to->facts[0] |= FACT_PROBE;
    return request->silent && !enforced(plan, error) ? 0 : log_and_enforce(plan, to, error);
}

DEFINE_LAYERED(check_destination_in_layers, check_destination_in_layer)

__noinline int destination_verdict(struct principal *who, struct net_request *request)
{
    if (!who || !request)
        return -EPERM;
    if (!is_confined(who))
        return 0;
    long result = check_destination_in_layers(who, request);
    return result == LAYER_MISSING ? -EPERM : (int)result;
}

/* If one scope redirects the call, the other scopes check its gateway's connection instead. */
__noinline int check_in_scopes(const struct principal *who, struct net_request *request)
{
    const struct host *host = who ? host_of(who->generation) : NULL;
    if (!host || !request)
        return -EPERM;
    __u32 named = who->scopes & host->named;
    if (named & host->enforced)
        named &= host->enforced;
    struct principal rest = {.scopes = named & -named, .generation = who->generation};
    __u32 others = who->scopes ^ rest.scopes;
    if (request->gateway != GATEWAY_NONE)
        request->gateway = others & host->enforced ? GATEWAY_SECOND : GATEWAY_FIRST;
    int result = destination_verdict(&rest, request);
    if (result)
        return result;
    rest.scopes = others;
    request->gateway = GATEWAY_NONE;
    return destination_verdict(&rest, request);
}

/* The event's port is the local one, and its number the sender's. */
__noinline int check_arrival_in_layer(const struct plan *plan, struct net_request *request)
{
    if (!plan || !request)
        return -EPERM;
    struct event *from = &request->event;
    struct rule_search search = {.key = list_key_of(plan, plan->listen_rules)};
    match_list(&search, from);
    bool listens = (search.actions & (NET_ACTION_ALLOW | NET_ACTION_DENY)) == NET_ACTION_ALLOW;

    __u16 local_port = from->port;
    from->port = (__u16)from->number;
    match_address(plan, from, &search);
    from->port = local_port;
    bool is_denied = search.actions & NET_ACTION_DENY;
    if (from->protocol == PROTOCOL_UDP && search.actions & NET_ACTION_ALLOW && !is_denied)
        return 0;
    return log_and_enforce(plan, from, listens && !is_denied ? 0 : -EPERM);
}

DEFINE_LAYERED(check_arrival_in_layers, check_arrival_in_layer)

__noinline int check_arrival(struct principal *who, struct net_request *request)
{
    return who && request && !check_arrival_in_layers(who, request) ? 0 : -EPERM;
}
