#include "gateway/dns_answer.h"

#include <string.h>

#include "base/address.h"
#include "base/text.h"
#include "engine/route.h"
#include "gateway/channel.h"
#include "gateway/dns_message.h"
#include "gateway/hold.h"
#include "gateway/resolver.h"
#include "policy/net_verdict.h"
#include "policy/unlisted.h"

enum {
    /* Further refusals are sent at once, and may not be put down to a task. */
    MAX_HELD_QUERIES = 256,
};

struct dns_request {
    struct gateway *gateway;
    struct dns_query query;
    struct gateway_client client;
    dns_reply_fn *send_reply;
    void *context;
};

struct held_reply {
    struct hold hold;
    struct dns_request request;
    int code;
};

static size_t held_count;

static void reply(const struct dns_request *request, int code, const void *address,
                  size_t address_length)
{
    uint8_t bytes[DNS_REPLY_SIZE];
    request->send_reply(request->context, bytes,
                        dns_write_reply(&request->query, code, address, address_length, bytes));
}

/*
 * Whether libc made the query up itself: a reverse look-up, or a name with a search domain added.
 */
static bool is_side_effect(const struct gateway *gateway, const struct dns_query *query)
{
    AUTO_FREE char *stem =
        xstrndup(query->name, resolver_strip_search(gateway->resolver, query->name));
    return query->type == ns_t_ptr || strchr(stem, '.') ||
           (*stem && net_check_name(&gateway->rules.policy, stem, 0).allowed);
}

/* Such a name must not resolve, or libc would stop there and never try the one that was meant. */
static bool is_search_attempt(const struct gateway *gateway, const char *name)
{
    AUTO_FREE char *stem = xstrndup(name, resolver_strip_search(gateway->resolver, name));
    size_t dots = 0;
    for (const char *at = stem; *at; at++)
        dots += *at == '.';
    const struct policy *policy = &gateway->rules.policy;
    return *stem && (net_check_name(policy, stem, 0).origin ||
                     (dots && resolver_searches_first(gateway->resolver, dots)));
}

/* The question needs the port, so it comes with the connection. The look-up only gets an index. */
static bool is_asked_later(const struct gateway *gateway, const struct dns_query *query)
{
    return !gateway->settings.audit && query->is_host_name && query->type != ns_t_ptr &&
           unlisted_is_asked(&gateway->rules.policy, query->name, 0) &&
           !is_search_attempt(gateway, query->name);
}

/* `remedy` gets the text that the result points to. */
static struct decision decide(const struct dns_request *request, char **remedy)
{
    const struct gateway *gateway = request->gateway;
    const struct dns_query *query = &request->query;
    struct net_verdict verdict = {0};
    if (query->is_host_name)
        verdict = net_check_name(&gateway->rules.policy, query->name, 0);
    if (!verdict.allowed && is_asked_later(gateway, query))
        verdict = (struct net_verdict){.allowed = true, .origin = &gateway->rules.policy.ask};
    bool is_probe = !verdict.allowed && !verdict.origin && is_side_effect(gateway, query);
    bool flag_helps = !verdict.allowed && !verdict.origin && query->is_host_name && !is_probe;
    *remedy = flag_helps ? xasprintf("--net %s", query->name) : NULL;
    enum verdict refusal = gateway->settings.audit ? VERDICT_WOULD_DENY : VERDICT_DENY;
    return (struct decision){.verdict = verdict.allowed ? VERDICT_ALLOW : refusal,
                             .op = OP_DNS,
                             .target = query->name,
                             .rule = verdict.origin ? verdict.origin->text : NULL,
                             .remedy = *remedy,
                             .is_probe = is_probe};
}

static void report_query(const struct dns_request *request, const char *failure)
{
    AUTO_FREE char *remedy = NULL;
    struct decision decision = decide(request, &remedy);
    decision.error = failure;
    channel_report(request->gateway, decision, &request->client, 0);
}

static void send_held(void *context, bool is_allowed)
{
    (void)is_allowed;
    AUTO_FREE struct held_reply *held = context;
    held_count--;
    reply(&held->request, held->code, NULL, 0);
}

static void refuse(const struct dns_request *request, const struct decision *decision, int code)
{
    struct gateway *gateway = request->gateway;
    if (!channel_wants_hold(gateway, decision) || held_count == MAX_HELD_QUERIES) {
        channel_report(gateway, *decision, NULL, 0);
        reply(request, code, NULL, 0);
        return;
    }
    struct held_reply *held = xcalloc(1, sizeof(*held));
    *held = (struct held_reply){.request = *request, .code = code};
    held_count++;
    hold_begin(&held->hold, gateway, GATEWAY_HOLD_MS, send_held, held);
    channel_report(gateway, *decision, &request->client, held->hold.number);
}

static void answer_synthetic(const struct dns_request *request)
{
    struct gateway *gateway = request->gateway;
    const struct dns_query *query = &request->query;
    AUTO_FREE char *remedy = NULL;
    struct decision decision = decide(request, &remedy);
    if (decision.verdict != VERDICT_ALLOW) {
        refuse(request, &decision, ns_r_nxdomain);
        return;
    }
    channel_report(gateway, decision, &request->client, 0);
    /* Where the machine has only IPv6, libc asks for nothing but AAAA. */
    if (query->type != ns_t_a && (query->type != ns_t_aaaa || gateway->has_ipv4)) {
        reply(request, ns_r_noerror, NULL, 0);
        return;
    }
    uint32_t index = name_table_index(&gateway->names, query->name);
    if (!index) {
        decision.error = "the sandbox has looked up too many different names";
        refuse(request, &decision, ns_r_servfail);
        return;
    }
    struct in6_addr address = address_from_ipv4(ROUTE_NAME_NETWORK + index);
    channel_send_binding(&address, query->name);
    size_t length = query->type == ns_t_a ? sizeof(struct in_addr) : sizeof(address);
    reply(request, ns_r_noerror, address.s6_addr + sizeof(address) - length, length);
}

static void on_real_answer(void *context, uint8_t *bytes, size_t length, const char *failure)
{
    AUTO_FREE struct dns_request *request = context;
    if (failure) {
        report_query(request, failure);
        reply(request, ns_r_servfail, NULL, 0);
        return;
    }
    address_list addresses = {0};
    if (request->query.is_host_name)
        resolver_read_addresses(bytes, length, &addresses);
    VECTOR_FOR_EACH (address, &addresses)
        channel_send_binding(address, request->query.name);
    free(addresses.items);

    uint8_t truncated[DNS_REPLY_SIZE];
    if (request->client.protocol == IPPROTO_UDP && length > request->query.udp_size) {
        length = dns_write_truncated(&request->query, truncated);
        bytes = truncated;
    }
    uint16_t id = htons(request->query.id);
    memcpy(bytes, &id, sizeof(id));
    request->send_reply(request->context, bytes, length);
}

void dns_answer(struct gateway *gateway, const uint8_t *bytes, size_t length,
                const struct gateway_client *client, dns_reply_fn *send_reply, void *context)
{
    struct dns_request request = {
        .gateway = gateway, .client = *client, .send_reply = send_reply, .context = context};
    int code = dns_parse_query(bytes, length, &request.query);
    if (code == DNS_IGNORE) {
        send_reply(context, NULL, 0);
    } else if (gateway->settings.audit && request.query.question_length) {
        report_query(&request, NULL);
        resolver_forward(gateway->resolver, bytes, length, on_real_answer,
                         memcpy(xcalloc(1, sizeof(request)), &request, sizeof(request)));
    } else if (code != ns_r_noerror) {
        reply(&request, code, NULL, 0);
    } else {
        answer_synthetic(&request);
    }
}
