#include "base/buffer.h"

#include <string.h>

#include "base/alloc.h"

static void grow(struct buffer *buffer, size_t needed)
{
    /* realloc would leave an unwiped copy behind. */
    struct buffer grown = {.length = buffer->length, .capacity = needed < 64 ? 128 : needed * 2};
    grown.data = xreallocarray(NULL, grown.capacity, 1);
    memcpy(grown.data, buffer_text(buffer), buffer->length + 1);
    buffer_free(buffer);
    *buffer = grown;
}

static inline void reserve(struct buffer *buffer, size_t extra)
{
    size_t needed = buffer->length + extra + 1;
    if (!buffer->data || needed > buffer->capacity)
        grow(buffer, needed);
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
    reserve(buffer, length);
    if (length)
        memcpy(buffer->data + buffer->length, bytes, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_char(struct buffer *buffer, char character)
{
    reserve(buffer, 1);
    buffer->data[buffer->length++] = character;
    buffer->data[buffer->length] = '\0';
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    for (size_t wanted = 0;;) {
        reserve(buffer, wanted);
        size_t room = buffer->capacity - buffer->length;
        va_list copy;
        va_copy(copy, arguments);
        int length = vsnprintf(buffer->data + buffer->length, room, format, copy);
        va_end(copy);
        wanted = length < 0 ? 0 : (size_t)length;
        if (wanted < room) {
            buffer->length += wanted;
            buffer->data[buffer->length] = '\0';
            return;
        }
        explicit_bzero(buffer->data + buffer->length, room);
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
    char *text = buffer->data ? buffer->data : xstrdup("");
    *buffer = (struct buffer){0};
    return text;
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
    if (!buffer->data || length >= buffer->length)
        return;
    explicit_bzero(buffer->data + length, buffer->length - length);
    buffer->length = length;
}

void buffer_drop_front(struct buffer *buffer, size_t length)
{
    size_t kept = length < buffer->length ? buffer->length - length : 0;
    if (buffer->data && kept)
        memmove(buffer->data, buffer->data + length, kept);
    buffer_truncate(buffer, kept);
}

void buffer_free(struct buffer *buffer)
{
    buffer_truncate(buffer, 0);
    free(buffer->data);
    *buffer = (struct buffer){0};
}
