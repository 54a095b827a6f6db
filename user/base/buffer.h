/* Growable bytes with a NUL after them, wiped when released. All zeroes is an empty buffer. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "base/cleanup.h"

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

#define AUTO_BUFFER AUTO(buffer_free)

void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char character);
void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Never NULL. Valid until the buffer changes. */
const char *buffer_text(const struct buffer *buffer) __attribute__((returns_nonnull));
/* Hands the text to the caller and leaves the buffer empty. */
char *buffer_take(struct buffer *buffer) __attribute__((returns_nonnull));
void buffer_truncate(struct buffer *buffer, size_t length);
void buffer_drop_front(struct buffer *buffer, size_t length);
void buffer_free(struct buffer *buffer);
