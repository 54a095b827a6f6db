/* Core dumps, which the kernel may pipe to a handler that runs outside the sandbox. */
#pragma once

#include <stdbool.h>

#include "init/calls.h"

/* Sets the limit that commands inherit, if there is such a handler. Gives init's `holds_dumps`. */
bool dumps_hold(const struct landlock_mode *mode);

/* setrlimit(2) of RLIMIT_CORE, and prlimit(2) of that or of another process. */
call_handler dumps_set_limit;
/* prctl(PR_SET_DUMPABLE, 0) */
call_handler dumps_stay_dumpable;
