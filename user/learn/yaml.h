/* Users' text in a policy file. */
#pragma once

#include "base/buffer.h"

/* A scalar that reads back as the same text, which must be UTF-8. Quoted only where needed. */
void yaml_add_scalar(struct buffer *out, const char *text);
/* The same, for text that must not be read as a number or a keyword. */
void yaml_add_quoted(struct buffer *out, const char *text);
/* How much of the text a policy can spell literally: up to a '*' or a byte that is not UTF-8. */
size_t yaml_literal_length(const char *text);
