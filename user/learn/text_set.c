#include "learn/text_set.h"

#include <string.h>

#include "base/buffer.h"
#include "base/text.h"

enum {
    MAX_TEXTS = 1000,
    MAX_TEXT_BYTES = 8192,
};

size_t text_set_position(const struct text_set *set, const char *text)
{
    size_t low = 0;
    for (size_t high = set->texts.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(set->texts.items[middle], text) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool text_set_has(const struct text_set *set, const char *text)
{
    size_t at = text_set_position(set, text);
    return at < set->texts.count && !strcmp(set->texts.items[at], text);
}

bool text_set_has_prefix(const struct text_set *set, const char *prefix)
{
    size_t at = text_set_position(set, prefix);
    return at < set->texts.count && text_starts_with(set->texts.items[at], prefix);
}

void text_set_add(struct text_set *set, const char *text)
{
    if (text_set_has(set, text))
        return;
    if (set->texts.count == MAX_TEXTS || strlen(text) > MAX_TEXT_BYTES) {
        set->refused++;
        return;
    }
    size_t at = text_set_position(set, text);
    (void)VECTOR_PUSH(&set->texts);
    char **slot = set->texts.items + at;
    memmove(slot + 1, slot, (set->texts.count - 1 - at) * sizeof(*slot));
    *slot = xstrdup(text);
}

void text_set_addf(struct text_set *set, const char *format, ...)
{
    AUTO_BUFFER struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    text_set_add(set, buffer_text(&text));
}

void text_set_free(struct text_set *set)
{
    string_list_free(&set->texts);
    set->refused = 0;
}
