/* A command's inherited descriptors. */
#pragma once

#include "init/state.h"

struct streams {
    size_t count;
    int *fds;           /* init's own */
    const int *numbers; /* that they get in the command */
    int loan;           /* the id under which the launcher will recall them, or 0 */
};

/* Refuses those that cannot be confined, and lets tasks open the others again, as /dev/stdout. */
int streams_admit(const struct init *sandbox, const struct streams *streams, struct error *error);
