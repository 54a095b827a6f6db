/* The program of --ask-with. It runs unconfined, so no task may have a hand in what it is. */
#pragma once

#include "base/account.h"
#include "policy/model.h"

/* All zeroes is none. */
struct ask_program {
    const char *name;   /* as it was given; borrowed */
    char *path;         /* resolved */
    string_list search; /* its PATH: the caller's, less what a task can write */
};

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
int ask_program_find(const char *name, const struct policy *policy, struct ask_program *out,
                     struct error *error);
/* Fails if a task could change it under this policy. Otherwise its PATH is narrowed to suit. */
int ask_program_check(struct ask_program *program, const struct policy *policy,
                      struct error *error);
void ask_program_free(struct ask_program *program);

/* It gets a session of its own, and so no terminal. 0, or -1 and errno. */
int ask_run_start(const struct ask_program *program, const struct account *caller, int input,
                  struct ask_run *out);
/* Never blocks. True once it has ended; the caller then frees the reason. */
bool ask_run_collect(const struct ask_program *program, struct ask_run *run,
                     struct ask_outcome *out);
/* Kills it and its process group, if it still runs. */
void ask_run_cancel(struct ask_run *run);
