/* The text that the command gets instead of a secret. */
#pragma once

#include "sandbox/gateway/link.h"

/* With `home: kept` and a user in the options, it is the same in each run for that workspace. */
int placeholder_make(const struct gateway_options *options, const struct credential *credential,
                     char **out, struct error *error);
