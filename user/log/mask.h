/* Keeps secrets out of the log. */
#pragma once

#include <stdbool.h>

#include "base/alloc.h"
#include "base/buffer.h"

#define MASK "[masked]"

/* Gives text itself if it holds none of the secrets, else a masked copy that lives in scratch. */
const char *mask_secrets(const string_list *secrets, const char *text, struct buffer *scratch);
/* The same for whatever has a token's shape, or follows a name such as "password=". */
const char *mask_tokens(const char *text, struct buffer *scratch);
/* Adds a masked copy of each argument, and then NULL. An overlong command is cut, and says so. */
void mask_command(const string_list *secrets, char *const *command, string_list *out);
