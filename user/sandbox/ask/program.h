/* The program of --ask-with. It runs unconfined, so no task may have a hand in what it is. */
#pragma once

#include "workspace/outside_program.h"

/* One run of it. All zeroes is none. */
struct ask_run {
    pid_t pid;
    int errors; /* a file that holds its stderr */
};

struct ask_outcome {
    bool allows;
    bool is_answer; /* else it failed to run, or a signal ended it */
    char *reason;
};

/* Finds it as a shell would, and checks it. */
int ask_program_find(const char *name, const struct policy *policy, struct outside_program *out,
                     struct error *error);

/* It gets a session of its own, and so no terminal. 0, or -1 and errno. */
int ask_run_start(const struct outside_program *program, const struct account *caller, int input,
                  struct ask_run *out);
/* Never blocks. True once it has ended; the caller then frees the reason. */
bool ask_run_collect(const struct outside_program *program, struct ask_run *run,
                     struct ask_outcome *out);
/* Kills it and its process group, if it still runs. */
void ask_run_cancel(struct ask_run *run);
