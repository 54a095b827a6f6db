/* Where a denial of a name meets a grant of addresses, or the other way round. */
#include <fcntl.h>

#include "base/address.h"
#include "base/file.h"
#include "base/hosts.h"
#include "policy/net_verdict.h"
#include "policy/read/net_deny_all.h"

enum {
    MAX_HOSTS_BYTES = 64 << 20,
};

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
        builder_alert(builder,
                      "%s: %s stays reachable through %s, since /etc/hosts gives the allowed %s "
                      "the same address",
                      denial->origin.text, host->name, grant->origin.text, sharer);
        return;
    }
    if (is_loopback_only(grant))
        builder_alert(builder, "%s: /etc/hosts puts %s on this host, so this also overrides %s",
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

/* A program finds these addresses without asking DNS. */
static void deny_listed_addresses(struct policy_builder *builder, const struct name_rule *denial,
                                  const host_list *hosts)
{
    VECTOR(struct in6_addr) done = {0};
    VECTOR_FOR_EACH (host, hosts) {
        if (!name_rule_matches(denial, host->name))
            continue;
        bool is_done = false;
        VECTOR_FOR_EACH (address, &done)
            is_done |= IN6_ARE_ADDR_EQUAL(address, &host->address);
        if (is_done)
            continue;
        *VECTOR_PUSH(&done) = host->address;
        deny_address(builder, denial, hosts, host);
    }
    free(done.items);
}

static void warn_of_numbers(struct policy_builder *builder, const struct name_rule *denial)
{
    VECTOR_FOR_EACH (rule, &builder->policy.addresses) {
        if (!grants_port(rule, denial->port) || is_loopback_only(rule))
            continue;
        builder_alert(builder,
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
    bool allows_name = false;
    VECTOR_FOR_EACH (rule, &builder->policy.names)
        allows_name |= !rule->deny;
    if (!allows_name || builder->request->host || !has_proxy())
        return;
    VECTOR_FOR_EACH (rule, &builder->policy.addresses) {
        if (!rule->deny || !(rule->protocols & NET_TCP))
            continue;
        builder_alert(builder,
                      "%s: behind HTTPS_PROXY, denied addresses hold only for names that this "
                      "machine resolves as the proxy does; deny the names too",
                      rule->origin.text);
        return;
    }
}

void net_denials_complete(struct policy_builder *builder)
{
    if (builder->network_closer)
        net_deny_all(builder);
    warn_of_proxy(builder);
    if (!net_denies_names_among_addresses(&builder->policy))
        return;
    AUTO_BUFFER struct buffer text = {0};
    AUTO(host_list_free) host_list hosts = {0};
    if (file_read_at(AT_FDCWD, "/etc/hosts", MAX_HOSTS_BYTES, &text) == 0)
        hosts_parse(buffer_text(&text), &hosts);
    VECTOR_FOR_EACH (rule, &builder->policy.names) {
        if (!rule->deny)
            continue;
        deny_listed_addresses(builder, rule, &hosts);
        warn_of_numbers(builder, rule);
    }
}
