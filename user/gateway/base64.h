/* OpenSSL's base64, appending to a buffer. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

void base64_encode(struct buffer *out, const char *text);
/* Skips line breaks. Returns false and appends nothing if the text is not base64. */
bool base64_decode(struct buffer *out, const char *text, size_t length);
