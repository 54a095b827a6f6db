/* Decodes base64 in the programs that do not link OpenSSL. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Skips white space and padding. False at any other character that is not base64. */
bool base64_add_decoded(struct buffer *out, const char *text, size_t length);
