/*
 * A login session's cgroup lies beside the part of the tree that is delegated to its user, so only
 * systemd can move a process from the one to the other.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* The cgroup of this user's service manager, or NULL if there is none that can be asked. */
char *systemd_find_manager(void);
/* Has it move the process into a new, delegated scope. Gives that scope's cgroup, or NULL. */
char *systemd_start_scope(pid_t pid, struct error *error);
