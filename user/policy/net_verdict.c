#include "policy/net_verdict.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/address.h"

enum {
    MAPPED_PREFIX_BITS = 96,
};

bool address_rule_covers(const struct address_rule *rule, const struct in6_addr *address)
{
    if (IN6_IS_ADDR_V4MAPPED(address) && rule->prefix_length < MAPPED_PREFIX_BITS)
        return false;
    return address_in_range(address, &rule->prefix, rule->prefix_length);
}

struct net_verdict net_check_address(const struct policy *policy, enum net_protocol protocol,
                                     const struct in6_addr *address, uint16_t port)
{
    struct net_verdict verdict = {0};
    VECTOR_FOR_EACH (rule, &policy->addresses) {
        if (!(rule->protocols & protocol) || port < rule->first_port || port > rule->last_port ||
            !address_rule_covers(rule, address))
            continue;
        if (rule->deny)
            return (struct net_verdict){.origin = &rule->origin};
        if (!verdict.allowed)
            verdict = (struct net_verdict){.allowed = true, .origin = &rule->origin};
    }
    return verdict;
}

bool name_rule_matches(const struct name_rule *rule, const char *name)
{
    if (!rule->wildcard)
        return !strcmp(rule->name, name);
    size_t length = strlen(name);
    size_t suffix = strlen(rule->name);
    return length > suffix + 1 && name[length - suffix - 1] == '.' &&
           !strcmp(name + length - suffix, rule->name);
}

static const struct name_rule *find_name_denial(const struct policy *policy, const char *name,
                                                uint16_t port)
{
    VECTOR_FOR_EACH (rule, &policy->names)
        if (rule->deny && (!rule->port || rule->port == port) && name_rule_matches(rule, name))
            return rule;
    return NULL;
}

struct net_verdict net_check_name(const struct policy *policy, const char *name, uint16_t port)
{
    const struct name_rule *denial = find_name_denial(policy, name, port);
    if (denial)
        return (struct net_verdict){.origin = &denial->origin};

    const struct name_rule *best = NULL;
    VECTOR_FOR_EACH (rule, &policy->names) {
        if (rule->deny || (port && rule->port != port) || !name_rule_matches(rule, name))
            continue;
        const struct name_rule *of_port = port ? NULL : find_name_denial(policy, name, rule->port);
        if (of_port)
            denial = of_port;
        else if (!best || (rule->requests.count && !best->requests.count))
            best = rule;
    }
    if (best)
        return (struct net_verdict){.allowed = true, .origin = &best->origin, .name_rule = best};
    return (struct net_verdict){.origin = denial ? &denial->origin : NULL};
}

static bool name_rule_covers(const struct name_rule *wide, const struct name_rule *narrow)
{
    if (wide->port && wide->port != narrow->port)
        return false;
    if (!narrow->wildcard)
        return name_rule_matches(wide, narrow->name);
    return wide->wildcard &&
           (!strcmp(wide->name, narrow->name) || name_rule_matches(wide, narrow->name));
}

const struct name_rule *name_rule_find_override(const struct policy *policy,
                                                const struct name_rule *grant)
{
    if (grant->deny)
        return NULL;
    const struct name_rule *inspected = NULL;
    VECTOR_FOR_EACH (rule, &policy->names) {
        if ((!rule->deny && !rule->requests.count) || !name_rule_covers(rule, grant))
            continue;
        if (rule->deny)
            return rule;
        inspected = inspected ? inspected : rule;
    }
    return grant->requests.count ? NULL : inspected;
}

bool net_denies_names_among_addresses(const struct policy *policy)
{
    bool denies_name = false;
    bool allows_address = false;
    VECTOR_FOR_EACH (rule, &policy->names)
        denies_name |= rule->deny;
    VECTOR_FOR_EACH (rule, &policy->addresses)
        allows_address |= !rule->deny;
    return denies_name && allows_address;
}

struct net_verdict net_check_abstract(const struct policy *policy, const char *name)
{
    struct net_verdict verdict = {0};
    VECTOR_FOR_EACH (rule, &policy->abstract_sockets) {
        if (strcmp(rule->name, name) != 0)
            continue;
        if (rule->deny)
            return (struct net_verdict){.origin = &rule->origin};
        if (!verdict.allowed)
            verdict = (struct net_verdict){.allowed = true, .origin = &rule->origin};
    }
    return verdict;
}

struct net_verdict net_check_listen(const struct policy *policy, uint16_t port)
{
    VECTOR_FOR_EACH (rule, &policy->listens)
        if (port >= rule->first_port && port <= rule->last_port)
            return (struct net_verdict){.allowed = true, .origin = &rule->origin};
    return (struct net_verdict){0};
}

char *net_format_address(const struct in6_addr *address, uint16_t port)
{
    char text[INET6_ADDRSTRLEN];
    if (IN6_IS_ADDR_V4MAPPED(address))
        return xasprintf("%s:%u", inet_ntop(AF_INET, &address->s6_addr[12], text, sizeof(text)),
                         port);
    return xasprintf("[%s]:%u", inet_ntop(AF_INET6, address, text, sizeof(text)), port);
}
