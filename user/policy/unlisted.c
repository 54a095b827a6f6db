#include "policy/unlisted.h"

#include <string.h>

#include "base/cleanup.h"
#include "policy/destination.h"
#include "policy/net_verdict.h"

/* Numbers and `localhost` stand for addresses, which only address rules can allow. */
static bool could_be_listed(const char *name, uint16_t port)
{
    AUTO_FREE char *text = xasprintf("%s:%u", name, port ? port : PORT_HTTPS);
    struct destination to;
    struct error ignored;
    return destination_parse(text, &to, &ignored) == 0 && to.kind == DESTINATION_NAME &&
           !to.wildcard && !strcmp(to.name, name);
}

/* An inspected rule counts on every port, since the same server on another would be unchecked. */
static bool settles(const struct name_rule *rule, uint16_t port)
{
    return rule->requests.count || !rule->port || rule->port == port;
}

bool unlisted_is_asked(const struct policy *policy, const char *name, uint16_t port)
{
    if (!policy->ask.text)
        return false;
    VECTOR_FOR_EACH (rule, &policy->names)
        if (settles(rule, port) && name_rule_matches(rule, name))
            return false;
    return could_be_listed(name, port);
}
