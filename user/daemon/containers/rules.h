/* Resolving a scope's policy inside one container, and putting it in force there. */
#pragma once

#include "daemon/daemon.h"

/* For a container that is starting. After a failure it must not start. */
int rules_apply_first(struct daemon *daemon, struct container *container, struct error *error);
/* For one that runs. If its rules cannot be had, no rule allows it anything. */
void rules_apply(struct daemon *daemon, struct container *container,
                 const struct host_config *config);

/* Takes the container's plans, which stay in the kernel until rules_remove_retired. */
void rules_retire(struct containers *containers, struct container *container);
/* This waits for running hooks, so it is called for many containers at once. */
void rules_remove_retired(struct daemon *daemon);
