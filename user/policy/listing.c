#include "policy/listing.h"

#include <arpa/inet.h>

#include "policy/net_verdict.h"
#include "policy/pattern.h"
#include "policy/request/graphql.h"
#include "policy/variable.h"

const char *listing_file_action(uint32_t effects)
{
    /* A rule is named after the first of these that it has. */
    static const struct {
        enum file_effect effect;
        const char *action;
    } actions[] = {
        {FILE_DENY, "deny"},       {FILE_DENY_WRITE, "deny-write"},
        {FILE_FIXED, "fixed"},     {FILE_WRITE, "write"},
        {FILE_READ, "read"},       {FILE_READ_PUBLIC, "read-public"},
        {FILE_HIDE, "hide"},       {FILE_SHARED, "own-entries"},
        {FILE_CONNECT, "connect"}, {FILE_LIST, "list"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
        if (effects & actions[i].effect)
            return actions[i].action;
    return "device";
}

/* Takes ownership of the target. */
static struct listed_rule *add(rule_listing *listing, const char *section, const char *action,
                               char *target, const struct origin *origin)
{
    struct listed_rule *listed = VECTOR_PUSH(listing);
    *listed = (struct listed_rule){
        .section = section, .action = action, .target = target, .origin = origin};
    return listed;
}

static void list_files(const struct policy *policy, rule_listing *listing)
{
    VECTOR_FOR_EACH (rule, &policy->files) {
        if (rule->effects == FILE_CONNECT)
            continue;
        struct listed_rule *listed = add(listing, "files", listing_file_action(rule->effects),
                                         pattern_format(&rule->pattern), &rule->origin);
        listed->protection = rule->protection;
        VECTOR_FOR_EACH (except, &rule->except)
            *VECTOR_PUSH(&listed->except) = pattern_format(except);
    }
}

static void add_ports(struct buffer *text, const char *before, uint16_t first, uint16_t last)
{
    if (first)
        buffer_printf(text, "%s%u", before, first);
    if (first && last != first)
        buffer_printf(text, "-%u", last);
}

static char *format_addresses(const struct address_rule *rule)
{
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&rule->prefix);
    char address[INET6_ADDRSTRLEN];
    inet_ntop(is_ipv4 ? AF_INET : AF_INET6, &rule->prefix.s6_addr[is_ipv4 ? 12 : 0], address,
              sizeof(address));
    AUTO_BUFFER struct buffer text = {0};
    if (rule->protocols == NET_UDP)
        buffer_add_text(&text, "udp://");
    else if (rule->deny && rule->protocols == NET_TCP)
        buffer_add_text(&text, "tcp://");
    buffer_printf(&text, is_ipv4 ? "%s" : "[%s]", address);
    if (rule->prefix_length < 128)
        buffer_printf(&text, "/%d", rule->prefix_length - (is_ipv4 ? 96 : 0));
    add_ports(&text, ":", rule->first_port, rule->last_port);
    return buffer_take(&text);
}

static const char *net_action(bool deny)
{
    return deny ? "deny" : "allow";
}

static void add_joined(struct buffer *text, const string_list *items, const char *separator)
{
    VECTOR_FOR_EACH (item, items)
        buffer_printf(text, "%s%s", item == items->items ? "" : separator, *item);
}

static char *format_request(const struct request_rule *request)
{
    struct buffer text = {0};
    if (request->kind == REQUEST_HTTP)
        buffer_printf(&text, "%s %s", request->method, request->path);
    else
        buffer_printf(&text, "git %s %s", request->kind == REQUEST_GIT_PUSH ? "push" : "fetch",
                      request->path + 1);
    if (request->kind == REQUEST_GIT_PUSH)
        buffer_add_text(&text, request->refs.count ? " to " : " to any ref");
    add_joined(&text, &request->refs, ", ");
    if (request->graphql) {
        AUTO_FREE char *types = graphql_format(request->graphql, " or ");
        buffer_printf(&text, " with a GraphQL %s", types);
    }
    VECTOR_FOR_EACH (json, &request->json) {
        buffer_printf(&text, " %s %s is ", json == request->json.items ? "where" : "and",
                      json->pointer);
        add_joined(&text, &json->values, " or ");
    }
    return buffer_take(&text);
}

static void list_name(const struct policy *policy, const struct name_rule *rule,
                      rule_listing *listing)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s%s%s", rule->plain_http ? "http://" : "", rule->wildcard ? "*." : "",
                  rule->name);
    add_ports(&text, ":", rule->port, rule->port);
    struct listed_rule *listed =
        add(listing, "network", net_action(rule->deny), buffer_take(&text), &rule->origin);
    listed->credential = rule->credential;
    const struct name_rule *winner = name_rule_find_override(policy, rule);
    listed->overridden_by = winner ? &winner->origin : NULL;
    VECTOR_FOR_EACH (request, &rule->requests)
        *VECTOR_PUSH(&listed->requests) = format_request(request);
}

static void list_network(const struct policy *policy, rule_listing *listing)
{
    VECTOR_FOR_EACH (rule, &policy->names)
        list_name(policy, rule, listing);
    if (policy->ask.text)
        add(listing, "network", "ask", xstrdup("unlisted names"), &policy->ask);
    VECTOR_FOR_EACH (rule, &policy->addresses)
        add(listing, "network", net_action(rule->deny), format_addresses(rule), &rule->origin);
    VECTOR_FOR_EACH (rule, &policy->files) {
        AUTO_FREE char *path =
            rule->effects == FILE_CONNECT ? pattern_format(&rule->pattern) : NULL;
        if (path)
            add(listing, "network", "allow", xasprintf("unix:%s", path), &rule->origin);
    }
    VECTOR_FOR_EACH (rule, &policy->abstract_sockets)
        add(listing, "network", net_action(rule->deny), xasprintf("unix:@%s", rule->name),
            &rule->origin);
    VECTOR_FOR_EACH (rule, &policy->listens) {
        AUTO_BUFFER struct buffer text = {0};
        add_ports(&text, "", rule->first_port, rule->last_port);
        add(listing, "network", "listen", buffer_take(&text), &rule->origin);
    }
}

static char *format_credential(const struct credential *credential)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s: ", credential->name);
    if (credential->variable)
        buffer_printf(&text, "$%s ", credential->variable);
    buffer_printf(&text, "as %s: %s", credential->header, credential->format);
    if (credential->file || credential->value)
        buffer_printf(&text, ", from %s", credential->file ? credential->file : "your settings");
    if (credential->command.count)
        buffer_add_text(&text, ", from the command ");
    add_joined(&text, &credential->command, " ");
    if (credential->refresh_ms)
        buffer_printf(&text, ", again after %g s", (double)credential->refresh_ms / 1000);
    return buffer_take(&text);
}

rule_listing listing_of_policy(const struct policy *policy)
{
    rule_listing listing = {0};
    list_files(policy, &listing);
    list_network(policy, &listing);
    VECTOR_FOR_EACH (credential, &policy->credentials)
        add(&listing, "credentials", "inject", format_credential(credential), &credential->origin);
    VECTOR_FOR_EACH (rule, &policy->env) {
        const char *shown = variable_looks_secret(rule->name) ? "***" : rule->value;
        add(&listing, "env", rule->value ? "set" : "pass",
            rule->value ? xasprintf("%s=%s", rule->name, shown) : xstrdup(rule->name),
            &rule->origin);
    }
    return listing;
}

void listing_free(rule_listing *listing)
{
    VECTOR_FOR_EACH (listed, listing) {
        free(listed->target);
        string_list_free(&listed->except);
        string_list_free(&listed->requests);
    }
    free(listing->items);
    *listing = (rule_listing){0};
}
