/* JSON escapes a character past U+FFFF as two surrogates, which libyaml refuses. */
#pragma once

#include <stddef.h>

/* The text with one \U escape for each pair. NULL if it has no \u escape, or is not JSON. */
char *surrogates_join(const char *bytes, size_t length);
