/* `why --config FILE --scope NAME`. */
#pragma once

#include "cli/options.h"

struct scope_choice {
    const char *config; /* each is NULL if it was not given */
    const char *name;
};

/* Takes those two options out of the arguments. */
int why_take_scope(char **argv, struct scope_choice *out, struct error *error);
/* The scope's policy as the daemon would put it in force. */
int why_load_scope(const struct scope_choice *choice, const struct options *options,
                   struct policy *out, struct error *error);
