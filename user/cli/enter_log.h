/* The log and the summary of one command of `exec --in`. They read as those of a plain `exec`. */
#pragma once

#include "cli/options.h"
#include "sandbox/enter_protocol.h"

struct enter_log {
    int fd;                /* -1 for none */
    struct logger *logger; /* NULL until enter_log_start */
    string_list warnings;  /* to print once the terminal is the caller's again */
    bool fail_on_denial;   /* `start` was given it */
};

int enter_log_open(struct enter_log *log, const struct options *options, struct error *error);
void enter_log_start(struct enter_log *log, const struct enter_welcome *welcome,
                     char *const *arguments);
/* Takes a decision, a count of lost ones or a warning. */
void enter_log_take(struct enter_log *log, const struct message *message);
/* Gives the status to exit with, which --fail-on-denial may have changed. */
int enter_log_close(struct enter_log *log, const struct options *options, struct exit_event end);
