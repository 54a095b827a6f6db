/* The names of sandboxes and scopes. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define NAME_ADVICE "use 1 to 63 letters, digits, dots, dashes and underscores"

static inline bool name_is_valid(const char *name)
{
    size_t length =
        strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-");
    return length && length <= 63 && !name[length];
}
