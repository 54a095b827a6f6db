/* Runs the commands that print credentials' secrets, since the gateway can start no program. */
#pragma once

#include "sandbox/gateway/link.h"
#include "workspace/outside_output.h"

struct secret_command {
    char *credential; /* its name */
    string_list arguments;
    struct outside_program program;
    struct outside_output run;
};

/* All zeroes is none. */
struct secret_commands {
    VECTOR(struct secret_command) all;
    const struct account *caller;
    int ready; /* with any commands, an epoll descriptor over the channel and those that run */
};

/* Finds the command of each credential that a rule uses, and runs none. */
int secret_commands_find(struct secret_commands *commands, const struct policy *policy,
                         struct error *error);
/* Fails if a task could change one under this policy. */
int secret_commands_check(struct secret_commands *commands, const struct policy *policy,
                          struct error *error);
/* Runs each, waits for it, and sets its secret's value. */
int secret_commands_begin(struct secret_commands *commands, const struct account *caller,
                          int channel, struct settings *settings, struct error *error);
/* Neither blocks. Both append GATEWAY_SECRET messages for the runs that have ended. */
void secret_commands_rerun(struct secret_commands *commands, const char *credential,
                           struct buffer *messages);
void secret_commands_tend(struct secret_commands *commands, struct buffer *messages);
void secret_commands_free(struct secret_commands *commands);
