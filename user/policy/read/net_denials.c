#include "policy/read/net_denials.h"

#include "base/address.h"
#include "base/hosts.h"
#include "policy/net_verdict.h"

static bool grants_port(const struct address_rule *rule, uint16_t port)
{
    return !rule->deny && (!port || (port >= rule->first_port && port <= rule->last_port));
}

static bool is_loopback_only(const struct address_rule *rule)
{
    return address_kind_of(&rule->prefix) == ADDRESS_LOOPBACK &&
           rule->prefix_length >= (IN6_IS_ADDR_V4MAPPED(&rule->prefix) ? 96 + 8 : 128);
}

static const struct address_rule *find_grant(const struct policy *policy,
                                             const struct in6_addr *address, uint16_t port)
{
    VECTOR_FOR_EACH (rule, &policy->addresses)
        if (grants_port(rule, port) && address_rule_covers(rule, address))
            return rule;
    return NULL;
}

static const char *find_allowed_name(const struct policy *policy, const host_list *hosts,
                                     const struct in6_addr *address, uint16_t port)
{
    VECTOR_FOR_EACH (host, hosts)
        if (IN6_ARE_ADDR_EQUAL(&host->address, address) &&
            net_check_name(policy, host->name, port).allowed)
            return host->name;
    return NULL;
}

static void deny_address(struct policy_builder *builder, const struct name_rule *denial,
                         const host_list *hosts, const struct host_entry *host)
{
    struct policy *policy = &builder->policy;
    const struct address_rule *grant = find_grant(policy, &host->address, denial->port);
    if (!grant)
        return;
    const char *sharer = find_allowed_name(policy, hosts, &host->address, denial->port);
    if (sharer) {
        builder_warn(builder, WARN_EXEC,
                     "%s: %s stays reachable through %s, since /etc/hosts gives the allowed %s "
                     "the same address",
                     denial->origin.text, host->name, grant->origin.text, sharer);
        return;
    }
    if (is_loopback_only(grant))
        builder_warn(builder, WARN_EXEC,
                     "%s: /etc/hosts puts %s on this host, so this also overrides %s",
                     denial->origin.text, host->name, grant->origin.text);
    *VECTOR_PUSH(&policy->addresses) = (struct address_rule){
        .prefix = host->address,
        .prefix_length = 128,
        .protocols = NET_TCP | NET_UDP,
        .first_port = denial->port,
        .last_port = denial->port ? denial->port : UINT16_MAX,
        .deny = true,
        .origin.text = xstrdup(denial->origin.text),
    };
}

/* A program finds an address in /etc/hosts without DNS, so the gateway never sees the name. */
static void deny_listed_addresses(struct policy_builder *builder, const struct name_rule *denial,
                                  const host_list *hosts)
{
    AUTO(hash_table_free) struct hash_table done = {0};
    VECTOR_FOR_EACH (host, hosts) {
        size_t known = done.entries.count;
        if (name_rule_matches(denial, host->name) &&
            hash_table_add(&done, &host->address, sizeof(host->address)) > known)
            deny_address(builder, denial, hosts, host);
    }
}

static void warn_of_address_grants(struct policy_builder *builder, const struct name_rule *denial)
{
    VECTOR_FOR_EACH (rule, &builder->policy.addresses) {
        if (!grants_port(rule, denial->port) || is_loopback_only(rule))
            continue;
        builder_warn(builder, WARN_EXEC,
                     "%s: the name's addresses stay reachable by number where %s covers them; "
                     "deny them too",
                     denial->origin.text, rule->origin.text);
        return;
    }
}

static bool has_proxy(void)
{
    const char *lower = getenv("https_proxy");
    const char *upper = getenv("HTTPS_PROXY");
    return (lower && *lower) || (upper && *upper);
}

static void warn_of_proxy(struct policy_builder *builder)
{
    bool allows_name = builder->policy.ask.text != NULL;
    VECTOR_FOR_EACH (rule, &builder->policy.names)
        allows_name |= !rule->deny;
    if (!allows_name || builder->request->host || !has_proxy())
        return;
    VECTOR_FOR_EACH (rule, &builder->policy.addresses) {
        if (!rule->deny || !(rule->protocols & NET_TCP))
            continue;
        builder_warn(builder, WARN_EXEC,
                     "%s: behind HTTPS_PROXY, denied addresses hold only for names that this "
                     "machine resolves as the proxy does; deny the names too",
                     rule->origin.text);
        return;
    }
}

/* Moves the rule's origin to `grants`, and replaces it with that of "all". */
static void replace_origin(const struct policy_builder *builder, struct origin *origin,
                           string_list *grants)
{
    *VECTOR_PUSH(grants) = origin->text;
    origin->text = xstrdup(builder->deny_all_origin);
}

/* A grant becomes a denial, so that a refusal names this rule instead of advising --net. */
static void deny_destinations(struct policy_builder *builder, string_list *grants)
{
    VECTOR_FOR_EACH (rule, &builder->policy.names) {
        if (rule->deny)
            continue;
        VECTOR_FOR_EACH (request, &rule->requests)
            request_rule_free(request);
        rule->requests.count = 0;
        free(TAKE_PTR(rule->credential));
        rule->deny = true;
        replace_origin(builder, &rule->origin, grants);
    }
    VECTOR_FOR_EACH (rule, &builder->policy.addresses) {
        if (!rule->deny)
            replace_origin(builder, &rule->origin, grants);
        rule->deny = true;
    }
    VECTOR_FOR_EACH (rule, &builder->policy.abstract_sockets) {
        if (!rule->deny)
            replace_origin(builder, &rule->origin, grants);
        rule->deny = true;
    }
}

/* FILE_DENY on a socket's path would deny files too, and `listen` has no denial. */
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

/* Applies "all" in network.deny: takes back every network grant, and says so. */
static void deny_all(struct policy_builder *builder)
{
    AUTO(string_list_free) string_list grants = {0};
    deny_destinations(builder, &grants);
    drop_sockets_and_listeners(&builder->policy, &grants);
    if (builder->policy.ask.text)
        *VECTOR_PUSH(&grants) = TAKE_PTR(builder->policy.ask.text);
    if (grants.count)
        builder_warn(builder, WARN_ALWAYS,
                     "%s: denying all beats every network grant, such as %s; remove it to allow "
                     "only what is listed, since the rest is closed anyway",
                     builder->deny_all_origin, grants.items[0]);
    else
        builder_warn(builder, WARN_EXEC,
                     "%s: denying all would beat every network grant; remove it, since the network "
                     "is closed unless a rule allows it",
                     builder->deny_all_origin);
}

void net_denials_complete(struct policy_builder *builder)
{
    if (builder->deny_all_origin)
        deny_all(builder);
    warn_of_proxy(builder);
    if (!net_denies_names_among_addresses(&builder->policy))
        return;
    AUTO(host_list_free) host_list hosts = {0};
    hosts_read(&hosts);
    VECTOR_FOR_EACH (rule, &builder->policy.names) {
        if (!rule->deny)
            continue;
        deny_listed_addresses(builder, rule, &hosts);
        warn_of_address_grants(builder, rule);
    }
}
