#include "sandbox/gateway/wire.h"

#include <string.h>

enum {
    NUMBER_SIZE = 4,
};

size_t wire_begin(struct buffer *out, enum wire_type type)
{
    wire_add_number(out, type);
    wire_add_number(out, 0);
    return out->length;
}

void wire_end(struct buffer *out, size_t mark)
{
    uint32_t length = htonl((uint32_t)(out->length - mark));
    memcpy(out->data + mark - NUMBER_SIZE, &length, NUMBER_SIZE);
}

void wire_add_number(struct buffer *out, size_t number)
{
    uint32_t bytes = htonl((uint32_t)number);
    buffer_add(out, &bytes, NUMBER_SIZE);
}

void wire_add_text(struct buffer *out, const char *text_or_null)
{
    size_t size = text_or_null ? strlen(text_or_null) + 1 : 0;
    wire_add_number(out, size);
    buffer_add(out, text_or_null, size);
}

void wire_add_address(struct buffer *out, const struct in6_addr *address)
{
    buffer_add(out, address, sizeof(*address));
}

void wire_add_note(struct buffer *out, enum wire_type type, const char *text)
{
    size_t mark = wire_begin(out, type);
    wire_add_text(out, text);
    wire_end(out, mark);
}

void wire_add_decision(struct buffer *out, const struct decision *decision)
{
    size_t mark = wire_begin(out, WIRE_DECISION);
    wire_add_number(out, (size_t)decision->time.tv_sec);
    wire_add_number(out, (size_t)decision->time.tv_nsec);
    wire_add_number(out, decision->verdict);
    wire_add_number(out, decision->op);
    wire_add_number(out, decision->is_probe);
    wire_add_text(out, decision->target);
    wire_add_text(out, decision->rule);
    wire_add_text(out, decision->reason);
    wire_add_text(out, decision->error);
    wire_add_text(out, decision->remedy);
    wire_end(out, mark);
}

struct cursor wire_open(const struct buffer *received)
{
    return (struct cursor){.at = (const uint8_t *)buffer_text(received), .left = received->length};
}

bool wire_next(struct cursor *stream, uint32_t *type, struct cursor *message)
{
    struct cursor rest = *stream;
    *type = wire_number(&rest);
    *message = cursor_block(&rest, NUMBER_SIZE);
    if (!rest.overrun)
        *stream = rest;
    return !rest.overrun;
}

uint32_t wire_number(struct cursor *message)
{
    return cursor_number(message, NUMBER_SIZE);
}

const char *wire_text_or_null(struct cursor *message)
{
    struct cursor text = cursor_block(message, NUMBER_SIZE);
    if (text.left && text.at[text.left - 1])
        message->overrun = true;
    return text.left && !message->overrun ? (const char *)text.at : NULL;
}

const char *wire_text(struct cursor *message)
{
    const char *text = wire_text_or_null(message);
    message->overrun |= !text;
    return text ? text : "";
}

struct in6_addr wire_address(struct cursor *message)
{
    struct in6_addr address = {0};
    struct cursor bytes = cursor_take(message, sizeof(address));
    memcpy(&address, bytes.at, bytes.left);
    return address;
}

/* The gateway reads hostile bytes and the launcher may be root, so nothing is taken on trust. */
bool wire_decision(struct cursor *message, struct decision *out)
{
    *out = (struct decision){0};
    out->time.tv_sec = wire_number(message);
    out->time.tv_nsec = wire_number(message) % 1000000000;
    uint32_t verdict = wire_number(message);
    uint32_t op = wire_number(message);
    if (verdict >= VERDICT_COUNT || (op != OP_DNS && op != OP_CONNECT && op != OP_HTTP))
        return false;
    out->verdict = (enum verdict)verdict;
    out->op = (enum op)op;
    out->protocol = op == OP_CONNECT ? "tcp" : NULL;
    out->is_probe = wire_number(message);
    out->target = wire_text(message);
    out->rule = wire_text(message);
    out->reason = wire_text_or_null(message);
    out->error = wire_text_or_null(message);
    out->remedy = wire_text_or_null(message);
    return !message->overrun;
}
