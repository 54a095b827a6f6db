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

/* Signed, so that every byte beyond ASCII is less than a space. */
typedef int8_t block __attribute__((vector_size(16)));
typedef uint64_t block_halves __attribute__((vector_size(16)));

static inline block find_special(const char *text)
{
    block bytes;
    memcpy(&bytes, text, sizeof(bytes));
    return (bytes < ' ') | (bytes == '"') | (bytes == '\\') | (bytes == 0x7f);
}

/* is_plain for a text of at least one block. The last block may overlap the one before it. */
static bool is_all_plain(const char *text, size_t length)
{
    const char *last = text + length - sizeof(block);
    block special = find_special(last);
    for (; text < last; text += sizeof(block))
        special |= find_special(text);
    block_halves halves = (block_halves)special;
    return !(halves[0] | halves[1]);
}

static void add_escaped(struct buffer *out, const char *text)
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

void encode_contents(struct buffer *out, const char *text)
{
    size_t length = strlen(text);
    if (length >= sizeof(block) && is_all_plain(text, length))
        encode_raw(out, text, length);
    else
        add_escaped(out, text);
}

void encode_string(struct buffer *out, const char *text)
{
    ENCODE_LITERAL(out, "\"");
    encode_contents(out, text);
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

void encode_member(struct buffer *out, const char *key, const char *text)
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
