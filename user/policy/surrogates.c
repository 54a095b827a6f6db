#include "policy/surrogates.h"

#include <jansson.h>
#include <stdint.h>
#include <string.h>

#include "base/buffer.h"

enum {
    ESCAPE_LENGTH = 6, /* of \uXXXX */
};

static uint32_t escaped_unit(const char *escape)
{
    char digits[] = {escape[2], escape[3], escape[4], escape[5], '\0'};
    return (uint32_t)strtoul(digits, NULL, 16);
}

char *surrogates_join(const char *bytes, size_t length)
{
    size_t start = length >= 3 && !memcmp(bytes, "\xef\xbb\xbf", 3) ? 3 : 0;
    json_t *json = memmem(bytes, length, "\\u", 2)
                       ? json_loadb(bytes + start, length - start, JSON_ALLOW_NUL, NULL)
                       : NULL;
    if (!json)
        return NULL;
    json_decref(json);
    /* In valid JSON every backslash starts an escape, and every high surrogate has its low one. */
    AUTO_BUFFER struct buffer out = {0};
    for (size_t at = start, step = 0; at < length; at += step) {
        step = bytes[at] == '\\' ? 2 : 1;
        uint32_t high = step == 2 && bytes[at + 1] == 'u' ? escaped_unit(bytes + at) : 0;
        if (high < 0xd800 || high > 0xdbff) {
            buffer_add(&out, bytes + at, step);
            continue;
        }
        uint32_t low = escaped_unit(bytes + at + ESCAPE_LENGTH);
        buffer_printf(&out, "\\U%08x", 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00));
        step = 2 * (size_t)ESCAPE_LENGTH;
    }
    return buffer_take(&out);
}
