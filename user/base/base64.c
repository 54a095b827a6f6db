#include "base/base64.h"

#include <string.h>

bool base64_add_decoded(struct buffer *out, const char *text, size_t length)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    unsigned bits = 0;
    unsigned count = 0;
    for (size_t i = 0; i < length; i++) {
        const char *digit = memchr(digits, text[i], sizeof(digits) - 1);
        if (!digit && text[i] && strchr("= \t\r\n", text[i]))
            continue;
        if (!digit)
            return false;
        bits = (bits << 6 | (unsigned)(digit - digits)) & 0xffff;
        if ((count += 6) >= 8) {
            count -= 8;
            buffer_add_char(out, (char)(bits >> count));
        }
    }
    return true;
}
