/*
 * What a detached sandbox had to say when it ended with no `kill` to print it. It waits in the
 * caller's state directory for the next command that names the sandbox.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

void last_report_keep(const char *name, const struct buffer *text);
/* Appends it, and removes it. False if there is none. */
bool last_report_take(const char *name, struct buffer *out);
