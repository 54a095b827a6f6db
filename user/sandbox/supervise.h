/* Standing in for the command while it runs: signals, job control, the time limit and the log. */
#pragma once

#include <signal.h>

#include "sandbox/launcher.h"

/* Blocks every signal that supervise handles, and gives the mask from before. */
sigset_t supervise_block_signals(void);

/* Starts the time limit. Call it with the signals blocked, before the command starts. */
int supervise_set_deadline(struct launcher *launcher, struct error *error);

/* Gives how the run ended, which may point into `error`. What still runs is the caller's to end. */
struct exit_event supervise(pid_t command, struct launcher *launcher, struct error *error);
