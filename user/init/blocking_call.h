/* Waiting in a system call for a task, which must still get its signals and its time-out. */
#pragma once

#include "init/caller.h"

/* All zeroes is one that has not begun. */
struct blocking_call {
    struct caller *caller;
    bool has_timer;
    timer_t timer;
    uint64_t deadline_ms; /* 0 for none */
    int timeout_error;
};

/* Until blocking_call_end, this thread's calls fail with EINTR every few milliseconds. */
struct blocking_call blocking_call_begin(struct caller *caller, uint64_t timeout_ms,
                                         int timeout_error);
/* After an EINTR: 0 to try again, or what the task's call should return. */
int blocking_call_check(struct blocking_call *blocking_call);
void blocking_call_end(struct blocking_call *blocking_call);
