/* Standing in for the command while it runs: signals, job control, the time limit and the log. */
#pragma once

#include <signal.h>

#include "sandbox/launcher.h"

/* Blocks every signal that supervise handles, and gives the mask from before. */
sigset_t supervise_block_signals(void);

/* Gives the status to exit with. Whatever still runs is the caller's to end. */
int supervise(pid_t command, struct launcher *launcher);
