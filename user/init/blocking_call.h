/*
 * Waiting in a system call for a task, which must still get its signals and its time-out. The main
 * thread watches for those, and only then interrupts the wait: an open of a FIFO that is
 * interrupted and tried again can leave the other end without a partner.
 */
#pragma once

#include "init/caller.h"

/* All zeroes is one that has not begun. A thread has one at a time. */
struct blocking_call {
    const struct caller *caller;
};

/* With a timeout_ms of 0 it has no time-out. */
struct blocking_call blocking_call_begin(const struct caller *caller, uint64_t timeout_ms,
                                         int timeout_error);
/* After an EINTR: 0 to try again, or what the task's call should return. */
int blocking_call_check(const struct blocking_call *blocking_call);
void blocking_call_end(struct blocking_call *blocking_call);

/* For the main thread. Gives a descriptor that is readable when it is time to watch, or -1. */
int blocking_calls_prepare(void);
void blocking_calls_watch(void);
