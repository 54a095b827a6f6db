#include "learn/yaml.h"

#include <string.h>

#include "base/text.h"

static bool can_be_plain(const char *text)
{
    static const char safe[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./~:@";
    size_t length = strlen(text);
    return length > 1 && strspn(text, safe) == length && !strchr("-:@", text[0]) &&
           text[length - 1] != ':';
}

void yaml_add_scalar(struct buffer *out, const char *text)
{
    (can_be_plain(text) ? buffer_add_text : yaml_add_quoted)(out, text);
}

void yaml_add_quoted(struct buffer *out, const char *text)
{
    buffer_add_char(out, '"');
    while (*text) {
        uint32_t character;
        size_t length = text_decode(text, &character);
        if (!length)
            buffer_add_char(out, '?');
        else if (character == '"' || character == '\\')
            buffer_printf(out, "\\%c", *text);
        else if (!text_is_printable(character) || character == 0xfeff || (character | 1) == 0xffff)
            buffer_printf(out, "\\u%04x", character);
        else
            buffer_add(out, text, length);
        text += length ? length : 1;
    }
    buffer_add_char(out, '"');
}

size_t yaml_literal_length(const char *text)
{
    size_t total = 0;
    uint32_t character;
    for (size_t length;
         text[total] && text[total] != '*' && (length = text_decode(text + total, &character));)
        total += length;
    return total;
}
