/* The names of environment variables. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define VARIABLE_CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

int variable_check_name(const char *name, bool may_be_pattern, struct error *error);
bool variable_looks_secret(const char *name);
/* The first $NAME, ${NAME} or $(COMMAND) that a shell would be meant to expand, or NULL. */
const char *variable_find_reference(const char *text, size_t *length);
