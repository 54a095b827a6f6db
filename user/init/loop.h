/* Init's main thread, once the mounts are built. */
#pragma once

#include "init/patrol.h"

/* Serves the launcher and keeps the guards in place. At the end it kills every task, and exits. */
_Noreturn void loop_run(struct init *sandbox, struct patrol *patrol);
