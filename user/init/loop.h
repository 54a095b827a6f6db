/* Init's main thread: it serves the launcher and reaps tasks, and at the end clears up. */
#pragma once

#include "init/state.h"

_Noreturn void loop_run(struct init *sandbox);
