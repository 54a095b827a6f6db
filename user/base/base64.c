#include "base/base64.h"

#include <stdint.h>
#include <string.h>

enum {
    DIGITS = 64,
    SKIPPED = DIGITS,
    INVALID,
};

static void make_table(uint8_t values[static UINT8_MAX + 1])
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    memset(values, INVALID, UINT8_MAX + 1);
    for (size_t i = 0; i < DIGITS; i++)
        values[(uint8_t)digits[i]] = (uint8_t)i;
    for (const char *skipped = "= \t\r\n"; *skipped; skipped++)
        values[(uint8_t)*skipped] = SKIPPED;
}

bool base64_add_decoded(struct buffer *out, const char *text, size_t length)
{
    uint8_t values[UINT8_MAX + 1];
    make_table(values);
    /* The bytes are fewer than their digits, so a copy of the text makes room for them. */
    size_t end = out->length;
    buffer_add(out, text, length);
    char *bytes = out->data;
    unsigned bits = 0;
    unsigned count = 0;
    size_t taken = 0;
    for (uint8_t value; taken < length && (value = values[(uint8_t)text[taken]]) != INVALID;
         taken++) {
        if (value == SKIPPED)
            continue;
        bits = bits << 6 | value;
        if ((count += 6) >= 8) {
            count -= 8;
            bytes[end++] = (char)(bits >> count);
        }
    }
    buffer_truncate(out, end);
    return taken == length;
}
