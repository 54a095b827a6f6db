#include "gateway/dns_answer.h"

#include <string.h>

#include "base/address.h"
#include "base/text.h"
#include "engine/route.h"
#include "gateway/channel.h"
#include "gateway/dns_message.h"
#include "gateway/resolver.h"
#include "policy/net_verdict.h"

struct dns_request {
    struct gateway *gateway;
    struct dns_query query;
    bool is_datagram;
    dns_reply_fn *send_reply;
    void *context;
};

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

static bool check(const struct dns_request *request, const char *failure)
{
    const struct gateway *gateway = request->gateway;
    const struct dns_query *query = &request->query;
    struct net_verdict verdict = {0};
    if (query->is_host_name)
        verdict = net_check_name(&gateway->rules.policy, query->name, 0);
    bool is_probe = !verdict.allowed && !verdict.origin && is_side_effect(gateway, query);
    bool flag_helps = !verdict.allowed && !verdict.origin && query->is_host_name && !is_probe;
    AUTO_FREE char *remedy = flag_helps ? xasprintf("--net %s", query->name) : NULL;
    enum verdict refusal = gateway->settings.audit ? VERDICT_WOULD_DENY : VERDICT_DENY;
    channel_report(gateway, (struct decision){.verdict = verdict.allowed ? VERDICT_ALLOW : refusal,
                                              .op = OP_DNS,
                                              .target = query->name,
                                              .rule = verdict.origin ? verdict.origin->text : NULL,
                                              .error = failure,
                                              .remedy = remedy,
                                              .is_probe = is_probe});
    return verdict.allowed;
}

static void answer_synthetic(const struct dns_request *request)
{
    struct gateway *gateway = request->gateway;
    const struct dns_query *query = &request->query;
    if (!check(request, NULL)) {
        reply(request, ns_r_nxdomain, NULL, 0);
        return;
    }
    /* Where the machine has only IPv6, libc asks for nothing but AAAA. */
    if (query->type != ns_t_a && (query->type != ns_t_aaaa || gateway->has_ipv4)) {
        reply(request, ns_r_noerror, NULL, 0);
        return;
    }
    uint32_t index = name_table_index(&gateway->names, query->name);
    if (!index) {
        check(request, "the sandbox has looked up too many different names");
        reply(request, ns_r_servfail, NULL, 0);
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
        check(request, failure);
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
    if (request->is_datagram && length > request->query.udp_size) {
        length = dns_write_truncated(&request->query, truncated);
        bytes = truncated;
    }
    uint16_t id = htons(request->query.id);
    memcpy(bytes, &id, sizeof(id));
    request->send_reply(request->context, bytes, length);
}

void dns_answer(struct gateway *gateway, const uint8_t *bytes, size_t length, bool is_datagram,
                dns_reply_fn *send_reply, void *context)
{
    struct dns_request request = {.gateway = gateway,
                                  .is_datagram = is_datagram,
                                  .send_reply = send_reply,
                                  .context = context};
    int code = dns_parse_query(bytes, length, &request.query);
    if (code == DNS_IGNORE) {
        send_reply(context, NULL, 0);
    } else if (gateway->settings.audit && request.query.question_length) {
        check(&request, NULL);
        resolver_forward(gateway->resolver, bytes, length, on_real_answer,
                         memcpy(xcalloc(1, sizeof(request)), &request, sizeof(request)));
    } else if (code != ns_r_noerror) {
        reply(&request, code, NULL, 0);
    } else {
        answer_synthetic(&request);
    }
}
