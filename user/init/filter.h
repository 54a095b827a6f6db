/* The seccomp filters of the commands and of init. */
#pragma once

#include <linux/filter.h>

#include "init/calls.h"
#include "init/state.h"

/* By enum call_condition. The build makes them with filter/main.c. */
extern const struct sock_fprog filter_programs[CALL_CONDITION_SETS];
extern const struct sock_fprog filter_of_init;

/* Confines this thread. With a broker, it then passes the listener to init by way of the socket. */
int filter_install(const struct init *sandbox, int socket, struct error *error);
/* Init's end of that, for a readable socket. Gives -1 if the process has no listener to pass. */
int filter_take_listener(const struct init *sandbox, int socket, pid_t process);
/* Takes from init what no policy allows a task, and running or tracing a program. */
int filter_confine_init(struct error *error);
