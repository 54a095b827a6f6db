/* Waiting in a socket call for a task, which must still get its signals and its time-out. */
#pragma once

#include "init/caller.h"

struct blocking_call {
    struct caller *caller;
    bool has_timer;
    timer_t timer;
    int64_t ticks_left; /* negative without a time-out */
    int timeout_error;
};

/* If the call can block, it fails with EINTR every few milliseconds until blocking_call_end. */
struct blocking_call blocking_call_begin(struct caller *caller, int socket, int flags,
                                         int timeout_error);
/* After an EINTR: 0 to try again, or what the task's call should return. */
int blocking_call_check(struct blocking_call *blocking_call);
void blocking_call_end(struct blocking_call *blocking_call);
