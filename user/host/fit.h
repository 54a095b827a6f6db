/* Fitting the scopes into their room in the kernel's tables. Needs no privilege. */
#pragma once

#include "host/config.h"

/*
 * Reads the configuration as the daemon puts it in force. A scope whose tasks have made its plan
 * too large is narrowed. Fails where the rules as written are too many. The options may be NULL.
 */
int fit_load_config(const char *path, const struct host_load_options *options,
                    struct host_config *out, struct error *error);
