/* What the rest of init tells the handlers of socket calls. */
#pragma once

#include "init/state.h"

/* For each descriptor that a command inherits. Fails if it is a socket that cannot be confined. */
int network_check_inherited(const struct init *sandbox, int fd, int number, struct error *error);
/* For the main thread, each time round its loop. */
void network_tend(const struct init *sandbox);
/* Readable when network_tend has work, or -1. */
int network_wait_fd(void);
