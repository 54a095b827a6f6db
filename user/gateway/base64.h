/* OpenSSL's base64, appending to a buffer. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

void base64_encode(struct buffer *out, const char *text);
/* Line breaks are passed over. */
bool base64_decode(struct buffer *out, const char *text, size_t length);
