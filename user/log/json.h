/* Users' text as a jansson value, which must be valid UTF-8. */
#pragma once

#include <jansson.h>

#include "base/text.h"

/* A string of any bytes; null for NULL. */
static inline json_t *json_of_text(const char *text)
{
    if (!text)
        return json_null();
    AUTO_BUFFER struct buffer valid = {0};
    text_add_utf8(&valid, text);
    return json_string(buffer_text(&valid));
}
