/*
 * The fields that a message's body is made of. A reader past the end gets zeroes, and the cursor's
 * `overrun` is set, so one test after the last field covers them all.
 */
#pragma once

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cursor.h"

void field_add_number(struct buffer *body, uint32_t number);
void field_add_wide_number(struct buffer *body, uint64_t number);
/* The text may be NULL. */
void field_add_text(struct buffer *body, const char *text);
void field_add_texts(struct buffer *body, const string_list *texts);

struct cursor fields_open(const struct buffer *body);
uint32_t field_number(struct cursor *body);
uint64_t field_wide_number(struct cursor *body);
/* Fills in a value that was added as it is, with buffer_add. */
void field_bytes(struct cursor *body, void *out, size_t size);
/* These point into the body. field_text is never NULL: it counts a NULL as an overrun. */
const char *field_text(struct cursor *body);
const char *field_optional_text(struct cursor *body);
/* The same, as copies. */
char *field_copy_text(struct cursor *body);
char *field_copy_optional_text(struct cursor *body);
void field_copy_texts(struct cursor *body, string_list *out);

/* Reads a count, and repeats the statement that often, or until the body has run out. */
#define FIELD_REPEAT(body)                                                                         \
    for (uint32_t repeats = field_number(body); repeats && !(body)->overrun; repeats--)
