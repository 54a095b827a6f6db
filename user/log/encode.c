#include "log/encode.h"

#include <string.h>

#include "base/text.h"

/* Printable ASCII, less the quote and the backslash. */
static const bool is_plain[256] = {
    [' ' ... '!'] = true,
    ['#' ... '['] = true,
    [']' ... '~'] = true,
};

static int hex_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

/*
 * If text starts with an escape \xNN, returns its byte, and else 0. Of ASCII only the backslash is
 * ever escaped, so systemd's \x2d stays text.
 */
static int escaped_byte(const char *text)
{
    if (text[0] != '\\' || text[1] != 'x' || hex_value(text[2]) < 0 || hex_value(text[3]) < 0)
        return 0;
    int byte = hex_value(text[2]) * 16 + hex_value(text[3]);
    return byte >= 0x80 || byte == '\\' ? byte : 0;
}

/* Encodes one character that is not plain ASCII. Returns how many bytes it consumed. */
static size_t add_special(struct buffer *out, const char *text)
{
    uint32_t character;
    size_t length = text_decode(text, &character);
    if (!length || escaped_byte(text)) {
        buffer_printf(out, "\\\\x%02x", (unsigned char)*text);
        return 1;
    }
    if (character == '"' || character == '\\')
        encode_raw(out, (char[]){'\\', *text}, 2);
    else if (character == '\n')
        ENCODE_LITERAL(out, "\\n");
    else if (text_is_printable(character))
        encode_raw(out, text, length);
    else /* JSON does not require this, but it keeps the raw file safe on a terminal. */
        buffer_printf(out, "\\u%04x", character);
    return length;
}

static void add_contents(struct buffer *out, const char *text)
{
    while (*text) {
        size_t plain = 0;
        while (is_plain[(unsigned char)text[plain]])
            plain++;
        if (plain)
            encode_raw(out, text, plain);
        text += plain;
        if (*text)
            text += add_special(out, text);
    }
}

void encode_string(struct buffer *out, const char *text)
{
    ENCODE_LITERAL(out, "\"");
    add_contents(out, text);
    ENCODE_LITERAL(out, "\"");
}

void encode_undo(char *text)
{
    char *to = strchr(text, '\\');
    if (!to)
        return;
    for (const char *from = to; *from; to++) {
        int byte = escaped_byte(from);
        *to = (char)(byte ? byte : *from);
        from += byte ? 4 : 1;
    }
    *to = '\0';
}

void encode_number(struct buffer *out, uint64_t number)
{
    char digits[20];
    size_t first = sizeof(digits);
    do
        digits[--first] = (char)('0' + number % 10);
    while (number /= 10);
    encode_raw(out, digits + first, sizeof(digits) - first);
}

inline void encode_member(struct buffer *out, const char *key, const char *text)
{
    if (!text)
        return;
    ENCODE_LITERAL(out, ",\"");
    encode_raw(out, key, strlen(key));
    ENCODE_LITERAL(out, "\":");
    encode_string(out, text);
}

void encode_list_member(struct buffer *out, const char *key, char *const *texts)
{
    if (!texts)
        return;
    buffer_printf(out, ",\"%s\":[", key);
    for (size_t i = 0; texts[i]; i++) {
        if (i)
            buffer_add_char(out, ',');
        encode_string(out, texts[i]);
    }
    buffer_add_char(out, ']');
}

const char *encode_opening(struct line_opening *cache, struct timespec time)
{
    static const time_t year_10000 = 253402300800;
    time_t second = time.tv_sec >= 0 && time.tv_sec < year_10000 ? time.tv_sec : 0;
    if (second != cache->second || !cache->text[0]) {
        struct tm parts;
        gmtime_r(&second, &parts);
        (void)strftime(cache->text, sizeof(cache->text), "{\"v\":1,\"time\":\"%FT%T.000Z\"",
                       &parts);
        cache->second = second;
    }
    unsigned long milliseconds = (unsigned long)time.tv_nsec / 1000000 % 1000;
    char *digits = cache->text + sizeof(cache->text) - sizeof("000Z\"");
    digits[0] = (char)('0' + milliseconds / 100);
    digits[1] = (char)('0' + milliseconds / 10 % 10);
    digits[2] = (char)('0' + milliseconds % 10);
    return cache->text;
}

/*
 * Closes the open string and leaves the next open, which takes half the appends of encode_member.
 */
#define NEXT_STRING(out, key, text)                                                                \
    (ENCODE_LITERAL(out, "\",\"" key "\":\""), add_contents(out, text))

void encode_decision(struct buffer *out, const struct decision *decision)
{
    ENCODE_LITERAL(out, ",\"event\":\"decision\",\"verdict\":\"");
    buffer_add_text(out, verdict_name(decision->verdict));
    NEXT_STRING(out, "op", op_name(decision->op));
    NEXT_STRING(out, "target", decision->target ? decision->target : "");
    NEXT_STRING(out, "rule", decision->rule ? decision->rule : "default");
    if (decision->pid) {
        ENCODE_LITERAL(out, "\",\"pid\":");
        encode_number(out, decision->pid);
        ENCODE_LITERAL(out, ",\"uid\":");
    } else {
        ENCODE_LITERAL(out, "\",\"uid\":");
    }
    encode_number(out, decision->uid);
    if (decision->command_id) {
        ENCODE_LITERAL(out, ",\"command_id\":");
        encode_number(out, decision->command_id);
    }
    if (decision->ask_id) {
        ENCODE_LITERAL(out, ",\"ask_id\":");
        encode_number(out, decision->ask_id);
    }
    encode_member(out, "comm", decision->comm);
    encode_member(out, "other", decision->other);
    encode_member(out, "protocol", decision->protocol);
    encode_member(out, "reason", decision->reason);
    encode_member(out, "error", decision->error);
    encode_member(out, "remedy", decision->remedy);
    if (!decision->remedy && decision->verdict != VERDICT_ALLOW)
        ENCODE_LITERAL(out, ",\"remedy\":null");
    if (decision->is_probe)
        ENCODE_LITERAL(out, ",\"probe\":true");
}
