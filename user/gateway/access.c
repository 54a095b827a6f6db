#include "gateway/access.h"

#include "policy/net_verdict.h"

bool access_rule_applies(const struct name_rule *rule, const char *name, uint16_t port)
{
    return !rule->deny && rule->port == port && name_rule_matches(rule, name);
}

static enum access_kind kind_of(const struct name_rule *rule)
{
    if (rule->requests.count)
        return ACCESS_INSPECTED;
    if (rule->port == HTTPS_PORT)
        return ACCESS_TLS;
    return rule->plain_http ? ACCESS_PLAIN_HTTP : ACCESS_ANY_TCP;
}

struct access access_to(const struct policy *policy, const char *name, uint16_t port)
{
    struct net_verdict verdict = net_check_name(policy, name, port);
    if (!verdict.allowed)
        return (struct access){.rule = verdict.origin ? verdict.origin->text : NULL};

    struct access access = {0};
    VECTOR_FOR_EACH (rule, &policy->names) {
        if (!access_rule_applies(rule, name, port))
            continue;
        access.is_exact |= !rule->wildcard;
        access.has_credential |= rule->credential != NULL;
        VECTOR_FOR_EACH (request, &rule->requests)
            access.has_git |= request->kind != REQUEST_HTTP;
        if (kind_of(rule) > access.kind) {
            access.kind = kind_of(rule);
            access.rule = rule->origin.text;
        }
    }
    return access;
}
