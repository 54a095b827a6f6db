#include "policy/read/net_deny_all.h"

/* Gives the rule the denial's origin, and the list its own. */
static void take_over(const struct policy_builder *builder, struct origin *origin,
                      string_list *grants)
{
    *VECTOR_PUSH(grants) = origin->text;
    origin->text = xstrdup(builder->network_closer);
}

/* A grant becomes a denial, so that a refusal names this rule instead of advising --net. */
static void deny_destinations(struct policy_builder *builder, string_list *grants)
{
    VECTOR_FOR_EACH (rule, &builder->policy.names) {
        if (rule->deny)
            continue;
        VECTOR_FOR_EACH (request, &rule->requests) {
            free(request->method);
            free(request->path);
        }
        rule->requests.count = 0;
        free(TAKE_PTR(rule->credential));
        rule->deny = true;
        take_over(builder, &rule->origin, grants);
    }
    VECTOR_FOR_EACH (rule, &builder->policy.addresses) {
        if (!rule->deny)
            take_over(builder, &rule->origin, grants);
        rule->deny = true;
    }
    VECTOR_FOR_EACH (rule, &builder->policy.abstract_sockets) {
        if (!rule->deny)
            take_over(builder, &rule->origin, grants);
        rule->deny = true;
    }
}

/* Denying a socket's path would close the files there too, and a listener has no denial. */
static void drop_sockets_and_listeners(struct policy *policy, string_list *grants)
{
    size_t kept = 0;
    VECTOR_FOR_EACH (rule, &policy->files) {
        if (rule->effects != FILE_CONNECT || rule->origin.is_base) {
            policy->files.items[kept++] = *rule;
            continue;
        }
        string_list_add(grants, rule->origin.text);
        file_rule_free(rule);
    }
    policy->files.count = kept;
    VECTOR_FOR_EACH (rule, &policy->listens)
        *VECTOR_PUSH(grants) = rule->origin.text;
    policy->listens.count = 0;
}

void net_deny_all(struct policy_builder *builder)
{
    AUTO(string_list_free) string_list grants = {0};
    deny_destinations(builder, &grants);
    drop_sockets_and_listeners(&builder->policy, &grants);
    if (grants.count)
        builder_insist(builder,
                       "%s: denying all beats every network grant, such as %s; remove it to allow "
                       "only what is listed, since the rest is closed anyway",
                       builder->network_closer, grants.items[0]);
    else
        builder_alert(
            builder,
            "%s: denying all would beat every network grant; remove it, since the network "
            "is closed unless a rule allows it",
            builder->network_closer);
}
