#include "base/text.h"

#include <ctype.h>

#include "base/alloc.h"

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

char *text_trim(const char *text, size_t length)
{
    for (; length && isspace((unsigned char)*text); length--)
        text++;
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return xstrndup(text, length);
}

size_t text_decode(const char *text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;
    size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    *character &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character < smallest[length] || *character > 0x10ffff || surrogate ? 0 : length;
}

bool text_is_printable(uint32_t character)
{
    return character >= 0x20 && !(character >= 0x7f && character <= 0x9f) && character != 0x61c &&
           character != 0x200e && character != 0x200f &&
           !(character >= 0x2028 && character <= 0x202e) &&
           !(character >= 0x2066 && character <= 0x2069);
}

static bool is_anything(uint32_t character)
{
    (void)character;
    return true;
}

static bool is_plain_in_dollar_quotes(uint32_t character)
{
    return text_is_printable(character) && character != '\'' && character != '\\';
}

static size_t kept_prefix(const char *text, bool (*keep)(uint32_t))
{
    size_t total = 0;
    while (text[total]) {
        uint32_t character;
        size_t length = text_decode(text + total, &character);
        if (!length || !keep(character))
            break;
        total += length;
    }
    return total;
}

static void add_escaped(struct buffer *out, const char *text, bool (*keep)(uint32_t))
{
    while (*text) {
        size_t kept = kept_prefix(text, keep);
        buffer_add(out, text, kept);
        text += kept;
        if (*text)
            buffer_printf(out, "\\x%02x", (unsigned char)*text++);
    }
}

void text_add_utf8(struct buffer *out, const char *text)
{
    add_escaped(out, text, is_anything);
}

void text_add_printable(struct buffer *out, const char *text)
{
    add_escaped(out, text, text_is_printable);
}

static bool needs_no_quotes(const char *text)
{
    static const bool is_bare[256] = {
        ['a' ... 'z'] = true, ['A' ... 'Z'] = true, ['0' ... '9'] = true, ['_'] = true,
        ['-'] = true,         ['+'] = true,         ['='] = true,         ['.'] = true,
        [','] = true,         ['/'] = true,         [':'] = true,         ['@'] = true,
        ['%'] = true,
    };
    const char *end = text;
    while (is_bare[(unsigned char)*end])
        end++;
    return *text && !*end;
}

void text_add_shell_word(struct buffer *out, const char *text)
{
    if (needs_no_quotes(text)) {
        buffer_add_text(out, text);
        return;
    }
    if (strchr(text, '\'') || text[kept_prefix(text, text_is_printable)]) {
        buffer_add_text(out, "$'");
        add_escaped(out, text, is_plain_in_dollar_quotes);
        buffer_add_char(out, '\'');
        return;
    }
    buffer_printf(out, "'%s'", text);
}

void text_add_flag(struct buffer *out, const char *flag, const char *value)
{
    buffer_add_text(out, flag);
    buffer_add_char(out, ' ');
    text_add_shell_word(out, value);
}

char *text_of_flag(const char *flag, const char *value)
{
    struct buffer text = {0};
    text_add_flag(&text, flag, value);
    return buffer_take(&text);
}
