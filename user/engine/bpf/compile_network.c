/* Compiles address rules into a list for each prefix, which continues into the enclosing one's. */
#include <stdlib.h>
#include <string.h>

#include "engine/bpf/compile.h"

_Static_assert((int)NET_TCP == (int)PROTOCOL_TCP && (int)NET_UDP == (int)PROTOCOL_UDP,
               "the kernel reads a rule's protocols as they are");
_Static_assert(ROUTE_LOCAL_NETWORK == GATEWAY_NETWORK, "the kernel and the gateway agree");
_Static_assert(ROUTE_ANY_PORT_SLOT << ROUTE_INDEX_BITS == GATEWAY_ANY_PORT_ROUTE, "on this too");

enum {
    ADDRESS_BITS = 128,
    MAPPED_PREFIX_BITS = 96,
    KEY_FIELD_BITS = 64,
};

struct entry {
    struct prefix_key key;
    struct net_rule rule;
};

typedef VECTOR(struct entry) entry_list;

static struct address masked(const void *address, uint32_t length)
{
    struct address result;
    memcpy(&result, address, sizeof(result));
    for (uint32_t word = 0; word < 4; word++) {
        uint32_t kept = length > 32 * word ? length - 32 * word : 0;
        if (kept < 32)
            result.words[word] &= htonl(~(UINT32_MAX >> kept));
    }
    return result;
}

static void add_entry(entry_list *entries, const struct in6_addr *prefix, uint8_t length,
                      struct net_rule rule)
{
    struct prefix_key key = {
        .head.bits = KEY_FIELD_BITS + length,
        .is_ipv4 = IN6_IS_ADDR_V4MAPPED(prefix) && length >= MAPPED_PREFIX_BITS,
        .address = masked(prefix, length),
    };
    *VECTOR_PUSH(entries) = (struct entry){key, rule};
}

/* An enclosing prefix sorts just before those within it. */
static int compare_entries(const void *left, const void *right)
{
    const struct prefix_key *a = &((const struct entry *)left)->key;
    const struct prefix_key *b = &((const struct entry *)right)->key;
    int order = (int)a->is_ipv4 - (int)b->is_ipv4;
    if (!order)
        order = memcmp(&a->address, &b->address, sizeof(a->address));
    return order ? order : (int)a->head.bits - (int)b->head.bits;
}

static bool encloses(const struct prefix_key *outer, const struct prefix_key *inner)
{
    struct address common = masked(&inner->address, outer->head.bits - KEY_FIELD_BITS);
    return outer->is_ipv4 == inner->is_ipv4 && !memcmp(&common, &outer->address, sizeof(common));
}

/* Returns the new head of the list. */
static uint32_t prepend(struct compiled_plan *plan, uint32_t head, struct net_rule rule)
{
    struct list_key key = {.index = (uint32_t)plan->tables[TABLE_NET_RULES].count + 1};
    rule.next = head;
    *(struct net_rule *)table_add(plan, TABLE_NET_RULES, &key) = rule;
    return key.index;
}

static void add_prefixes(struct compiled_plan *plan, const entry_list *entries)
{
    struct {
        const struct prefix_key *key;
        uint32_t head;
    } enclosing[ADDRESS_BITS + 1];
    size_t depth = 0;
    for (size_t i = 0; i < entries->count;) {
        const struct entry *first = &entries->items[i];
        while (depth && !encloses(enclosing[depth - 1].key, &first->key))
            depth--;
        uint32_t head = depth ? enclosing[depth - 1].head : 0;
        for (; i < entries->count && !compare_entries(first, &entries->items[i]); i++)
            head = prepend(plan, head, entries->items[i].rule);
        *(uint32_t *)table_add(plan, TABLE_PREFIXES, &first->key) = head;
        enclosing[depth].key = &first->key;
        enclosing[depth++].head = head;
    }
}

void compile_network(struct compiled_plan *plan, const struct plan_options *options)
{
    entry_list entries = {0};
    VECTOR_FOR_EACH (rule, &options->policy->addresses)
        add_entry(&entries, &rule->prefix, rule->prefix_length,
                  (struct net_rule){.first_port = rule->first_port,
                                    .last_port = rule->last_port,
                                    .protocols = rule->protocols,
                                    .action = rule->deny ? NET_ACTION_DENY : NET_ACTION_ALLOW});
    for (size_t i = 0; i < options->routing.route_count; i++) {
        const struct route *route = &options->routing.routes[i];
        add_entry(&entries, &route->prefix, route->prefix_length,
                  (struct net_rule){.route_base = route->base,
                                    .route_mask = route->mask,
                                    .first_port = route->port ? route->port : 1,
                                    .last_port = route->port ? route->port : UINT16_MAX,
                                    .protocols = PROTOCOL_TCP,
                                    .action = NET_ACTION_GATEWAY});
    }
    if (entries.items)
        qsort(entries.items, entries.count, sizeof(struct entry), compare_entries);
    add_prefixes(plan, &entries);
    free(entries.items);

    struct plan *head = &plan->head;
    VECTOR_FOR_EACH (rule, &options->policy->listens)
        head->listen_rules = prepend(plan, head->listen_rules,
                                     (struct net_rule){.first_port = rule->first_port,
                                                       .last_port = rule->last_port,
                                                       .protocols = PROTOCOL_TCP | PROTOCOL_UDP,
                                                       .action = NET_ACTION_ALLOW});
    memcpy(head->gateways, options->routing.gateways, sizeof(head->gateways));
}
