/* Threads that answer the system calls which one command's seccomp filter sends to init. */
#pragma once

#include "init/state.h"

struct broker;

/* Starts a thread, which takes the listener. If no thread can be made, *listener stays as it is. */
void broker_start(const struct init *sandbox, int *listener);
/* The same for a readable listener, but without a thread the waiting call fails with EAGAIN. */
void broker_serve(const struct init *sandbox, int *listener);
/* For a thread that is about to block: makes sure that another takes the next call. */
bool broker_add_thread(struct broker *broker);
