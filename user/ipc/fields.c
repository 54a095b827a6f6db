#include "ipc/fields.h"

#include <endian.h>
#include <string.h>

void field_add_number(struct buffer *body, uint32_t number)
{
    uint32_t bytes = htobe32(number);
    buffer_add(body, &bytes, sizeof(bytes));
}

void field_add_wide_number(struct buffer *body, uint64_t number)
{
    field_add_number(body, (uint32_t)(number >> 32));
    field_add_number(body, (uint32_t)number);
}

void field_add_text(struct buffer *body, const char *text)
{
    size_t size = text ? strlen(text) + 1 : 0;
    field_add_number(body, (uint32_t)size);
    buffer_add(body, text, size);
}

void field_add_texts(struct buffer *body, const string_list *texts)
{
    field_add_number(body, (uint32_t)texts->count);
    VECTOR_FOR_EACH (text, texts)
        field_add_text(body, *text);
}

struct cursor fields_open(const struct buffer *body)
{
    return (struct cursor){.at = (const uint8_t *)buffer_text(body), .left = body->length};
}

uint32_t field_number(struct cursor *body)
{
    return cursor_number(body, sizeof(uint32_t));
}

uint64_t field_wide_number(struct cursor *body)
{
    uint64_t high = field_number(body);
    return high << 32 | field_number(body);
}

void field_bytes(struct cursor *body, void *out, size_t size)
{
    struct cursor bytes = cursor_take(body, size);
    memcpy(memset(out, 0, size), bytes.at, bytes.left);
}

const char *field_optional_text(struct cursor *body)
{
    struct cursor text = cursor_block(body, sizeof(uint32_t));
    if (text.left && text.at[text.left - 1])
        body->overrun = true;
    return text.left && !body->overrun ? (const char *)text.at : NULL;
}

const char *field_text(struct cursor *body)
{
    const char *text = field_optional_text(body);
    body->overrun |= !text;
    return text ? text : "";
}

char *field_copy_text(struct cursor *body)
{
    return xstrdup(field_text(body));
}

char *field_copy_optional_text(struct cursor *body)
{
    const char *text = field_optional_text(body);
    return text ? xstrdup(text) : NULL;
}

void field_copy_texts(struct cursor *body, string_list *out)
{
    FIELD_REPEAT (body)
        string_list_add(out, field_text(body));
}
