/* Moving a launcher's child into its sandbox's cgroup. `process` is a pidfd that the launcher sent.
 */
#pragma once

#include <sys/socket.h>

#include "helper/caller_cgroup.h"

/* Gives the process's pid if the caller may have it confined, and else -errno. */
pid_t admit_check(int process, const struct ucred *caller,
                  const struct caller_cgroup *caller_cgroup, bool gets_plan, struct error *error);
/* Fails if the process has ended, since its pid may then be another's. */
int admit_move(int process, pid_t pid, int cgroup, struct error *error);
