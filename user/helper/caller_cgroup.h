/* What binds a caller through its cgroup, and so must bind a sandbox that it asks for. */
#pragma once

#include "engine/privileged/resources.h"

struct caller_cgroup {
    char *cgroup; /* the caller's, within the cgroup2 tree */
    char outer_cgroup[sizeof(((struct slot_record *)NULL)->outer_cgroup)];
    uint64_t limits[LIMIT_COUNT]; /* the tightest above the caller, once carried over; 0 for none */
};

int caller_cgroup_read(pid_t pid, struct caller_cgroup *out, struct error *error);
void caller_cgroup_free(struct caller_cgroup *caller_cgroup);
/* Whether the process is in the cgroup that the bounds were taken from. */
bool caller_cgroup_holds(const struct caller_cgroup *caller_cgroup, pid_t pid);
/* Gives the sandbox the caller's limits. Fails if the caller's cgroup has programs that it lacks.
 */
int caller_cgroup_carry_over(struct caller_cgroup *caller_cgroup, struct resources *resources,
                             struct error *error);
