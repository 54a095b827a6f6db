/* A command's process, from init's fork(2) to its exec(2). */
#pragma once

#include "init/streams.h"

struct command_fds {
    int request;  /* START_REQUEST */
    int result;   /* START_RESULT */
    int handover; /* takes the seccomp listener to init */
    struct streams streams;
};

/* Applies Landlock and seccomp, and runs the command. */
_Noreturn void confine_and_exec(struct init *sandbox, struct command_fds *fds);
/* Tells the launcher why a command did not start. */
void confine_report_failure(int result, int status, const struct error *error);
