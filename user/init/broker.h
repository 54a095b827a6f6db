/* Threads that answer the system calls which one command's seccomp filter sends to init. */
#pragma once

#include "init/state.h"

struct broker;

/* Makes the first threads, while the command's process is still installing its filter. */
struct broker *broker_prepare(const struct init *sandbox);
/*
 * Takes both. With -1 for the listener the threads only end. If no thread can be made it closes the
 * listener, and so every such call fails.
 */
void broker_start(struct broker *broker, int listener);
/*
 * For a handler that is about to change its umask or directory. Where unshare(2) is refused the
 * threads share those, and this keeps the others from them until the handler returns.
 */
void broker_claim_directory(void);
/* Lets them go on before that. */
void broker_release_directory(void);
/* Whether calls wait while every thread is among the blocked, and no other can be made. */
bool broker_is_stalled(struct broker *broker, int blocked);
