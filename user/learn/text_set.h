/* A sorted set of strings with a size limit. All zeroes is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

struct text_set {
    string_list texts;
    uint64_t refused; /* additions that found it full, repeats included */
};

void text_set_add(struct text_set *set, const char *text);
void text_set_addf(struct text_set *set, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Where the text is, or would go. */
size_t text_set_position(const struct text_set *set, const char *text);
bool text_set_has(const struct text_set *set, const char *text);
bool text_set_has_prefix(const struct text_set *set, const char *prefix);
void text_set_free(struct text_set *set);
