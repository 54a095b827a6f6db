/* Reads big-endian fields from untrusted bytes. A read past the end gives 0 and sets overrun. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    const uint8_t *at;
    size_t left;
    bool overrun;
};

static inline struct cursor cursor_take(struct cursor *cursor, size_t length)
{
    if (cursor->overrun || length > cursor->left) {
        *cursor = (struct cursor){.at = cursor->at, .overrun = true};
        return *cursor;
    }
    struct cursor taken = {.at = cursor->at, .left = length};
    cursor->at += length;
    cursor->left -= length;
    return taken;
}

static inline uint32_t cursor_number(struct cursor *cursor, size_t width)
{
    struct cursor bytes = cursor_take(cursor, width);
    uint32_t value = 0;
    for (size_t i = 0; i < bytes.left; i++)
        value = value << 8 | bytes.at[i];
    return value;
}

/* A length of width bytes, then that many bytes. */
static inline struct cursor cursor_block(struct cursor *cursor, size_t width)
{
    return cursor_take(cursor, cursor_number(cursor, width));
}
