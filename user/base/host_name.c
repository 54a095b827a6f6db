#include "base/host_name.h"

#include <ctype.h>
#include <string.h>

bool host_name_allows(char character)
{
    return isalnum((unsigned char)character) || character == '-' || character == '_';
}

bool host_name_normalize(const char *text, size_t length, char out[HOST_NAME_SIZE])
{
    if (length && text[length - 1] == '.')
        length--;
    if (!length || length >= HOST_NAME_SIZE)
        return false;
    for (size_t i = 0; i < length; i++) {
        bool parts_labels = text[i] == '.' && i > 0 && i + 1 < length && text[i - 1] != '.';
        if (!parts_labels && !host_name_allows(text[i]))
            return false;
        out[i] = (char)tolower((unsigned char)text[i]);
    }
    out[length] = '\0';
    return true;
}

bool host_name_split(const char *text, size_t length, char name[HOST_NAME_SIZE], uint16_t *port)
{
    const char *colon = memchr(text, ':', length);
    size_t name_length = colon ? (size_t)(colon - text) : length;
    uint32_t number = 0;
    for (size_t i = name_length + 1; i < length; i++) {
        if (!isdigit((unsigned char)text[i]))
            return false;
        number = number * 10 + (uint32_t)(text[i] - '0');
        if (!number || number > UINT16_MAX)
            return false;
    }
    *port = (uint16_t)number;
    return host_name_normalize(text, name_length, name);
}
