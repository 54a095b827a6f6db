/* The network evaluator, which both engines and the gateway must agree with. A denial wins. */
#pragma once

#include "policy/model.h"

struct net_verdict {
    bool allowed;
    const struct origin *origin;       /* the deciding rule's; NULL if there is none */
    const struct name_rule *name_rule; /* for an allowed name; an inspected rule comes first */
};

struct net_verdict net_check_address(const struct policy *policy, enum net_protocol protocol,
                                     const struct in6_addr *address, uint16_t port);
/* The name is lower case with no trailing dot. Port 0 asks whether any port is allowed. */
struct net_verdict net_check_name(const struct policy *policy, const char *name, uint16_t port);
struct net_verdict net_check_abstract(const struct policy *policy, const char *name);
struct net_verdict net_check_listen(const struct policy *policy, uint16_t port);
/* Whether the policy both denies a name and allows an address. */
bool net_denies_names_among_addresses(const struct policy *policy);
bool address_rule_covers(const struct address_rule *rule, const struct in6_addr *address);
bool name_rule_matches(const struct name_rule *rule, const char *name);

/* "192.0.2.1:80" or "[2001:db8::1]:80". */
char *net_format_address(const struct in6_addr *address, uint16_t port);
/* The denial or inspected rule that leaves a grant nothing to allow, or NULL. */
const struct name_rule *name_rule_find_override(const struct policy *policy,
                                                const struct name_rule *grant);
