/* Waiting in a socket call for a task, which must still get its signals and its time-out. */
#pragma once

#include "init/caller.h"

struct patience {
    struct caller *caller;
    bool has_timer;
    timer_t timer;
    int64_t ticks_left; /* negative without a time-out */
    int timeout_error;
};

/* If the call can block, it fails with EINTR every few milliseconds until patience_end. */
struct patience patience_begin(struct caller *caller, int socket, int flags, int timeout_error);
/* After an EINTR: 0 to try again, or what the task's call should return. */
int patience_check(struct patience *patience);
void patience_end(struct patience *patience);
