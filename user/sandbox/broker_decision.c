#include "sandbox/broker_decision.h"

#include <string.h>

#include "base/address.h"
#include "base/alloc.h"

static uint16_t last_number(const char *text, char separator)
{
    const char *mark = strrchr(text, separator);
    return mark ? (uint16_t)strtoul(mark + 1, NULL, 10) : 0;
}

/* The reverse of net_format_address. */
static bool parse_address(const char *text, struct address *out)
{
    const char *colon = strrchr(text, ':');
    size_t bracket = text[0] == '[';
    if (!colon || (size_t)(colon - text) < 2 * bracket)
        return false;
    AUTO_FREE char *host = xstrndup(text + bracket, (size_t)(colon - text) - 2 * bracket);
    struct in6_addr address;
    if (!address_parse(host, &address))
        return false;
    memcpy(out, &address, sizeof(address));
    return true;
}

/* For an arrival, the target is "port N", and `other` is the sender. */
void broker_decision_complete(struct decoder *decoder, struct decision *decision)
{
    bool is_arrival = decision->op == OP_LISTEN;
    const char *peer = is_arrival ? decision->other : decision->target;
    struct event event = {.refused = decision->verdict != VERDICT_ALLOW,
                          .is_audit = decision->verdict == VERDICT_WOULD_DENY};
    if (!decision->protocol || !peer || !parse_address(peer, &event.address))
        return;
    event.protocol = strcmp(decision->protocol, "udp") ? PROTOCOL_TCP : PROTOCOL_UDP;
    event.number = last_number(peer, ':');
    event.port = last_number(decision->target, is_arrival ? ' ' : ':');
    decoder_reset(decoder);
    decode_address(decoder, &event, decision);
    decision->target = buffer_text(&decoder->paths[0]);
    decision->other = NULL;
    decision->remedy = decoder_remedy(decoder);
}
