/* The seccomp filters of the commands and of init. */
#pragma once

#include <linux/filter.h>

#include "init/calls.h"
#include "init/state.h"

/* By enum call_condition. The build makes them with filter/main.c. */
extern const struct sock_fprog filter_programs[CALL_CONDITION_SETS];
extern const struct sock_fprog filter_of_init;

/* Confines this thread. With a broker, it sends the listener over the socket first. */
int filter_install(const struct init *sandbox, int socket, struct error *error);
/* Takes from init what no policy allows a task, and running or tracing a program. */
int filter_confine_init(struct error *error);
