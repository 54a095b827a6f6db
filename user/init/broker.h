/* Answering the system calls that the filter holds back. No call is ever let continue. */
#pragma once

#include "engine/landlock/state.h"

/* True if threads serve the listener from now on. */
bool broker_start(const struct landlock *sandbox, int listener);
/* For a readable listener. True if threads serve it from now on, false if one call was answered. */
bool broker_serve(const struct landlock *sandbox, int listener);
/* For a thread that is about to wait: sees to it that another takes the next call. */
bool broker_add_thread(void);
