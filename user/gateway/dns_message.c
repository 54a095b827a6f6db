#include "gateway/dns_message.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/cursor.h"
#include "base/host_name.h"

enum {
    FLAG_REPLY = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_TRUNCATED = 0x0200,
    FLAG_WANTS_RECURSION = 0x0100,
    FLAG_HAS_RECURSION = 0x0080,
    POINTER_TO_QUESTION = 0xc000 | NS_HFIXEDSZ,
    ANSWER_TTL_SECONDS = 60,
};

static char *add_label(struct dns_query *query, char *end, struct cursor label)
{
    if (end != query->name)
        *end++ = '.';
    for (size_t i = 0; i < label.left; i++) {
        if (host_name_allows((char)label.at[i])) {
            *end++ = (char)tolower(label.at[i]);
        } else {
            end += snprintf(end, sizeof("\\255"), "\\%03u", label.at[i]);
            query->is_host_name = false;
        }
    }
    *end = '\0';
    return end;
}

/* Compression pointers are refused as overlong labels: the first name has nothing to point at. */
static bool read_name(struct cursor *cursor, struct dns_query *query)
{
    char *end = query->name;
    query->is_host_name = true;
    for (size_t total = 1;;) {
        struct cursor label = cursor_block(cursor, 1);
        if (!label.left)
            break;
        total += label.left + 1;
        if (label.left > NS_MAXLABEL || total > NS_MAXCDNAME)
            return false;
        end = add_label(query, end, label);
    }
    if (end == query->name) {
        *end = '.';
        query->is_host_name = false;
    }
    return !cursor->overrun;
}

static uint16_t read_udp_size(struct cursor *additional)
{
    bool is_option = cursor_number(additional, 1) == 0 && cursor_number(additional, 2) == ns_t_opt;
    uint32_t size = is_option ? cursor_number(additional, 2) : 0;
    return size > NS_PACKETSZ ? (uint16_t)size : NS_PACKETSZ;
}

int dns_parse_query(const uint8_t *bytes, size_t length, struct dns_query *out)
{
    struct cursor cursor = {.at = bytes, .left = length};
    *out = (struct dns_query){.udp_size = NS_PACKETSZ};
    out->id = (uint16_t)cursor_number(&cursor, 2);
    out->flags = (uint16_t)cursor_number(&cursor, 2);
    uint32_t questions = cursor_number(&cursor, 2);
    cursor_take(&cursor, 6);
    if (cursor.overrun || (out->flags & FLAG_REPLY))
        return DNS_IGNORE;
    if (out->flags & FLAG_OPCODE)
        return ns_r_notimpl;

    const uint8_t *question = cursor.at;
    if (questions != 1 || !read_name(&cursor, out))
        return ns_r_formerr;
    out->type = (uint16_t)cursor_number(&cursor, 2);
    uint32_t class = cursor_number(&cursor, 2);
    if (cursor.overrun)
        return ns_r_formerr;
    out->question_length = (size_t)(cursor.at - question);
    memcpy(out->question, question, out->question_length);
    out->udp_size = read_udp_size(&cursor);
    return class == ns_c_in ? ns_r_noerror : ns_r_refused;
}

static uint8_t *put16(uint8_t *at, size_t value)
{
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
    return at + 2;
}

static uint8_t *put_start(const struct dns_query *query, unsigned flags, bool answers, uint8_t *at)
{
    at = put16(at, query->id);
    at = put16(at, FLAG_REPLY | FLAG_HAS_RECURSION | flags |
                       (query->flags & (FLAG_OPCODE | FLAG_WANTS_RECURSION)));
    at = put16(at, query->question_length > 0);
    at = put16(at, answers);
    at = put16(put16(at, 0), 0);
    return mempcpy(at, query->question, query->question_length);
}

size_t dns_write_reply(const struct dns_query *query, int code, const void *address,
                       size_t address_length, uint8_t out[DNS_REPLY_SIZE])
{
    uint8_t *at = put_start(query, (unsigned)code, address_length > 0, out);
    if (address_length) {
        at = put16(at, POINTER_TO_QUESTION);
        at = put16(at, query->type);
        at = put16(at, ns_c_in);
        at = put16(put16(at, 0), ANSWER_TTL_SECONDS);
        at = put16(at, address_length);
        at = mempcpy(at, address, address_length);
    }
    return (size_t)(at - out);
}

size_t dns_write_truncated(const struct dns_query *query, uint8_t out[DNS_REPLY_SIZE])
{
    return (size_t)(put_start(query, FLAG_TRUNCATED, false, out) - out);
}
