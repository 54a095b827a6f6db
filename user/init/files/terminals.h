/* The devices that mean something else to each process that opens them. */
#pragma once

#include "init/files/lookup.h"

/* As descriptor_reopen, but /dev/tty is the task's terminal, and a new one becomes its own. */
int terminals_open(const struct caller *caller, const struct lookup *device, int flags);
