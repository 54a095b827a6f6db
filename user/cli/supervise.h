/* Standing in for a command while it runs: signals, job control and the time limit. */
#pragma once

#include "sandbox/sandbox.h"

/*
 * Runs the command, and gives how it ended, which may point into `error`. What still runs is the
 * caller's to end. A timeout of 0 is none.
 */
struct exit_event supervise(struct sandbox *sandbox, char *const *arguments,
                            struct inherited_fds *fds, uint64_t timeout_ms, struct error *error);
