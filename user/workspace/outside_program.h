/* A program that bpfsbx runs unconfined, so no task may have a hand in what it is. */
#pragma once

#include "base/account.h"
#include "base/descriptors.h"
#include "policy/model.h"

/* Which of this process's variables it gets. HOME and USER are its user's. */
enum outside_variables {
    OUTSIDE_SAFE_VARIABLES, /* none that names a place that a task can write */
    OUTSIDE_NO_VARIABLES,
};

/* All zeroes is none. */
struct outside_program {
    char *label;        /* starts each error about it */
    char *name;         /* as it was given */
    char *path;         /* resolved */
    string_list search; /* its PATH: the caller's, less what a task can write */
    enum outside_variables variables;
    bool answers_on_stderr; /* so that counts as its output too */
    string_list withheld;   /* the names of the variables that lead to what a task can write */
};

struct outside_lookup {
    const char *label;
    const char *name;
    const char *advice;  /* ends the error if there is no such program; may be NULL */
    bool skips_writable; /* pass over a place on PATH that a task can write, instead of failing */
    enum outside_variables variables;
};

/* Finds it as a shell would, and checks it. Free `out` even if this fails. */
int outside_program_find(const struct outside_lookup *lookup, const struct policy *policy,
                         struct outside_program *out, struct error *error);
/* Fails if a task could change it under this policy. Otherwise its variables are narrowed. */
int outside_program_check(struct outside_program *program, const struct policy *policy,
                          struct error *error);
/* Fails if the argument is a path that a task could change, as an interpreter's script might be. */
int outside_program_check_argument(const struct outside_program *program,
                                   const struct policy *policy, const char *argument,
                                   struct error *error);
void outside_program_free(struct outside_program *program);

/* It gets a session of its own, and so no terminal. Gives its pid, or -1 and errno. */
pid_t outside_program_start(const struct outside_program *program, const struct account *user,
                            char *const *arguments, const int streams[STDIO_COUNT]);
/* Kills a child that is not yet reaped, with its process group, and reaps it. */
void outside_program_kill(pid_t pid);
