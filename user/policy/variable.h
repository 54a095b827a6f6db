/* The names of environment variables. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

int variable_check_name(const char *name, bool may_be_pattern, struct error *error);
bool variable_looks_secret(const char *name);
