/* The sandbox's first process. It stays outside Landlock and seccomp, and all ends with it. */
#pragma once

#include "engine/landlock/state.h"

/* Makes the sandbox's view and forks. Returns 0 only in the child, and -errno only in init.
 */
int init_start(struct landlock *sandbox, struct error *error);
/* In the command: hands over the filter's listener, and waits until init is on guard. */
int init_await(const struct landlock *sandbox, int listener, struct error *error);
