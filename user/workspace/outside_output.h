/* Runs an outside program for what it prints. That may be a secret, so no error quotes it. */
#pragma once

#include "workspace/outside_program.h"

enum {
    OUTSIDE_LIMIT_SECONDS = 20,
    OUTSIDE_MAX_BYTES = 16 << 10,
};

/* All zeroes is none. */
struct outside_output {
    pid_t pid;
    int ready; /* an epoll descriptor, readable when outside_output_collect has work */
    int pidfd;
    int timer;
    int pipe; /* -1 once it is at its end */
    struct buffer text;
};

/* The arguments start with the program's name. Its input is /dev/null. */
int outside_output_start(const struct outside_program *program, const struct account *user,
                         const string_list *arguments, struct outside_output *out,
                         struct error *error);
/*
 * Never blocks: gives -EAGAIN while the program runs. Any other result ends the run, and moves what
 * it printed to `text`. -ECHILD means that it ended with a status other than 0.
 */
int outside_output_collect(const struct outside_program *program, struct outside_output *run,
                           struct buffer *text, struct error *error);
/* Kills it, if it still runs. */
void outside_output_cancel(struct outside_output *run);
/* Starts it, and waits for its end. A pending SIGINT or SIGTERM gives -EINTR, and stays pending. */
int outside_output_read(const struct outside_program *program, const struct account *user,
                        const string_list *arguments, struct buffer *text, struct error *error);
