/*
 * The log's JSON. It is written by hand because building a tree for each decision would cost more
 * than the decision did; the tests and the fuzzer check it against jansson's parser.
 */
#pragma once

#include <stdint.h>
#include <string.h>
#include <time.h>

#include "base/buffer.h"

/* An inline buffer_add. A line has some thirty pieces, and calls would be a third of its cost. */
static inline void encode_raw(struct buffer *out, const char *bytes, size_t length)
{
    size_t end = out->length + length;
    if (!out->data || end >= out->capacity) {
        buffer_add(out, bytes, length);
        return;
    }
    char *to = out->data + out->length;
    out->length = end;
    memcpy(to, bytes, length);
    to[length] = '\0';
}

#define ENCODE_LITERAL(out, literal) encode_raw(out, literal, sizeof(literal) - 1)

/*
 * A quoted string. A byte that is not UTF-8 becomes the text \xNN, and a backslash that would
 * read as such an escape becomes \x5c.
 */
void encode_string(struct buffer *out, const char *text);
/* The same without the quotes. */
void encode_contents(struct buffer *out, const char *text);
/* Turns a parsed string back into the bytes that encode_string was given, in place. */
void encode_undo(char *text);
void encode_number(struct buffer *out, uint64_t number);

/* Each adds a comma and a member, or nothing if the value is NULL. */
void encode_member(struct buffer *out, const char *key, const char *text);
void encode_list_member(struct buffer *out, const char *key, char *const *texts);

/* Caches the formatted time of the last second. It starts as all zeroes. */
struct line_opening {
    time_t second;
    char text[sizeof("{\"v\":1,\"time\":\"2026-01-02T03:04:05.678Z\"")];
};

/* Returns a line's start, up to its time. The length is always sizeof(cache->text) - 1. */
const char *encode_opening(struct line_opening *cache, struct timespec time);
