/* The syntax of an item of `requests`. */
#pragma once

#include "base/error.h"
#include "policy/model.h"

/* "METHOD /path". */
int request_parse(const char *text, struct request_rule *out, struct error *error);
