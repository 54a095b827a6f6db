/* bpfsbx exec --in: running a command in a sandbox that stays. */
#pragma once

#include "cli/options.h"

/* Gives the status to exit with. */
int enter_run(const struct options *options);
