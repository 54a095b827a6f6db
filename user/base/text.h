/* Keeps users' bytes as text wherever they are shown. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/buffer.h"

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix);
/* A copy without the white space at either end. */
char *text_trim(const char *text, size_t length);

/* Gives the length of the character at the start of text, or 0 if it is not valid UTF-8. */
size_t text_decode(const char *text, uint32_t *character);
/* False for control, line-breaking and direction characters. */
bool text_is_printable(uint32_t character);

/* Valid UTF-8: each byte that is not part of a character becomes \xNN. */
void text_add_utf8(struct buffer *out, const char *text);
/* For a terminal: control, line-breaking and direction characters become \xNN too. */
void text_add_printable(struct buffer *out, const char *text);
/* One printable word that a shell reads back as the same bytes. */
void text_add_shell_word(struct buffer *out, const char *text);
/* The flag and its value, ready to paste into a shell. */
char *text_of_flag(const char *flag, const char *value);
void text_add_flag(struct buffer *out, const char *flag, const char *value);
