/* Threads that answer the system calls which one command's seccomp filter sends to init. */
#pragma once

#include "init/state.h"

struct broker;

/* Takes the listener. If no thread can be made it closes it, and so every such call fails. */
void broker_start(const struct init *sandbox, int listener);
/*
 * For a handler that is about to change its umask or directory. Where unshare(2) is refused the
 * threads share those, and this keeps the others from them until the handler returns.
 */
void broker_claim_directory(void);
/* Lets them go on before that. */
void broker_release_directory(void);
/* Whether calls wait while every thread is among the blocked, and no other can be made. */
bool broker_is_stalled(struct broker *broker, int blocked);
