/* The private channel between the launcher and the gateway. Both programs link this. */
#pragma once

#include <netinet/in.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "log/decision.h"

/* What the gateway inherits. A listener that does not apply is left closed. */
enum gateway_descriptor {
    GATEWAY_FD_CHANNEL = 3,
    GATEWAY_FD_RELAY,
    GATEWAY_FD_DNS_UDP4,
    GATEWAY_FD_DNS_TCP4,
    GATEWAY_FD_DNS_UDP6,
    GATEWAY_FD_DNS_TCP6,
    GATEWAY_FD_END,
};

enum {
    /* After the channel closes, the gateway has this long to send on what it holds. */
    GATEWAY_LINGER_MS = 2000,
};

enum wire_type {
    /* To the gateway: settings once, then rules any number of times. */
    WIRE_SETTINGS = 1,
    WIRE_RULES,
    /* From it. */
    WIRE_AUTHORITY, /* the CA's certificate as PEM */
    WIRE_RULES_HOLD,
    WIRE_BINDING, /* an address, and the name that it was given for */
    WIRE_DECISION,
    WIRE_FAILURE, /* last words */
};

/* Gives the mark that wire_end needs. */
size_t wire_begin(struct buffer *out, enum wire_type type);
void wire_end(struct buffer *out, size_t mark);
void wire_add_number(struct buffer *out, size_t number);
void wire_add_text(struct buffer *out, const char *text_or_null);
void wire_add_address(struct buffer *out, const struct in6_addr *address);
/* A whole message that holds one text. */
void wire_add_note(struct buffer *out, enum wire_type type, const char *text);
void wire_add_decision(struct buffer *out, const struct decision *decision);

struct cursor wire_open(const struct buffer *received);
/* False, with stream unmoved, until a whole message is there. */
bool wire_next(struct cursor *stream, uint32_t *type, struct cursor *message);
uint32_t wire_number(struct cursor *message);
/* Both point into the message. wire_text is never NULL. */
const char *wire_text_or_null(struct cursor *message);
const char *wire_text(struct cursor *message);
struct in6_addr wire_address(struct cursor *message);
bool wire_decision(struct cursor *message, struct decision *out);
