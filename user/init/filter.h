/* The commands' seccomp filter. */
#pragma once

#include <linux/filter.h>

#include "init/calls.h"
#include "init/state.h"

/* By enum call_condition. The build makes them with filter/main.c. */
extern const struct sock_fprog filter_programs[CALL_CONDITION_SETS];

/* Confines this thread. With a broker, it sends the listener over the socket first. */
int filter_install(const struct init *sandbox, int socket, struct error *error);
