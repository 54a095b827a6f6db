#include <string.h>

#include "base/text.h"
#include "engine/bpf/decode.h"
#include "log/encode.h"
#include "policy/file_verdict.h"
#include "policy/net_verdict.h"

enum {
    DNS_PORT = 53
};

/* Returns whether a rule caused the verdict, and not the lack of one. */
static bool name_rule(struct decoder *decoder, const struct net_verdict *verdict,
                      struct decision *out)
{
    if (!verdict->origin || verdict->allowed != (out->verdict == VERDICT_ALLOW))
        return false;
    out->rule = verdict->origin->text;
    if (!verdict->allowed)
        origin_add_remedy(&decoder->remedy, verdict->origin);
    return true;
}

static void decode_arrival(struct decoder *decoder, const struct event *event,
                           const struct in6_addr *sender, struct decision *out)
{
    AUTO_FREE char *from = net_format_address(sender, 0);
    *strrchr(from, ':') = '\0';
    buffer_printf(&decoder->paths[0], "%s:%u", IN6_IS_ADDR_V4MAPPED(sender) ? "0.0.0.0" : "[::]",
                  event->port);
    buffer_printf(&decoder->paths[1], "a packet came from %s", from);
    out->reason = buffer_text(&decoder->paths[1]);
    struct net_verdict verdict = net_check_listen(decoder->policy, event->port);
    if (event->refused && verdict.allowed)
        verdict =
            net_check_address(decoder->policy, event->protocol, sender, (uint16_t)event->number);
    if (!name_rule(decoder, &verdict, out) && event->refused)
        buffer_printf(&decoder->remedy, "--listen %u", event->port);
}

static bool is_localhost(const struct in6_addr *address)
{
    return IN6_IS_ADDR_LOOPBACK(address) ||
           (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr32[3] == htonl(INADDR_LOOPBACK));
}

static void suggest_destination(struct decoder *decoder, const struct event *event,
                                const struct in6_addr *address, struct decision *out)
{
    const char *target = buffer_text(&decoder->paths[0]);
    if (event->port == DNS_PORT) {
        buffer_add_text(&decoder->remedy, "DNS works once a name is allowed: --net NAME");
        return;
    }
    /* A look-up connects UDP sockets to sort its answers, and sends nothing. */
    if (!event->port) {
        out->is_probe = true;
        return;
    }
    AUTO_BUFFER struct buffer value = {0};
    buffer_add_text(&value, event->protocol == PROTOCOL_UDP ? "udp://" : "");
    if (is_localhost(address))
        buffer_printf(&value, "localhost:%u", event->port);
    else
        buffer_add_text(&value, target);
    text_add_flag(&decoder->remedy, "--net", value.data);
}

/* A port scan causes a flood of events, and printf would be a quarter of the cost of each. */
static void add_address(struct buffer *out, const struct in6_addr *address, uint16_t port)
{
    if (!IN6_IS_ADDR_V4MAPPED(address)) {
        AUTO_FREE char *text = net_format_address(address, port);
        buffer_add_text(out, text);
        return;
    }
    for (size_t i = 0; i < 4; i++) {
        encode_number(out, address->s6_addr[12 + i]);
        encode_raw(out, i < 3 ? "." : ":", 1);
    }
    encode_number(out, port);
}

void decode_address(struct decoder *decoder, const struct event *event, struct decision *out)
{
    struct in6_addr address;
    memcpy(&address, &event->address, sizeof(address));
    out->protocol = event->protocol == PROTOCOL_UDP ? "udp" : "tcp";
    if (out->op == OP_LISTEN) {
        decode_arrival(decoder, event, &address, out);
        return;
    }
    struct net_verdict verdict =
        net_check_address(decoder->policy, event->protocol, &address, event->port);
    const char *name = decoder->name_of && !verdict.origin && !is_localhost(&address)
                           ? decoder->name_of(decoder->context, &address)
                           : NULL;
    if (name && event->protocol == PROTOCOL_TCP) {
        buffer_printf(&decoder->paths[0], "%s:%u", name, event->port);
        verdict = net_check_name(decoder->policy, name, event->port);
        /* In audit mode real addresses are given out, and the kernel knows no name for them. */
        if (event->is_audit && verdict.allowed)
            out->verdict = VERDICT_ALLOW;
    } else {
        add_address(&decoder->paths[0], &address, event->port);
        out->is_probe |= name && out->op == OP_CONNECT;
    }
    if (!name_rule(decoder, &verdict, out) && out->verdict != VERDICT_ALLOW)
        suggest_destination(decoder, event, &address, out);
}

void decode_abstract(struct decoder *decoder, const struct event *event, struct decision *out)
{
    struct buffer *target = &decoder->paths[0];
    const char *name = (const char *)(event + 1);
    buffer_add_text(target, "unix:@");
    size_t start = target->length;
    /* As the kernel itself shows a NUL in such a name. */
    for (size_t i = 0; i < event->text_length[0]; i++)
        buffer_add(target, name[i] ? &name[i] : "@", 1);
    struct net_verdict verdict = net_check_abstract(decoder->policy, target->data + start);
    if (!name_rule(decoder, &verdict, out) && event->refused &&
        !memchr(name, '\0', event->text_length[0]))
        text_add_flag(&decoder->remedy, "--net", target->data);
}
