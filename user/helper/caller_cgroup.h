/* What binds a caller through its cgroup, and so must bind a sandbox that it asks for. */
#pragma once

#include "engine/privileged/resources.h"

struct bounds {
    char *cgroup; /* the caller's, within the cgroup2 tree */
    char outer_cgroup[sizeof(((struct slot_record *)NULL)->outer_cgroup)];
    uint64_t limits[LIMIT_COUNT]; /* the tightest above the caller, once carried over; 0 for none */
};

/* A process's cgroup within the cgroup2 tree, or NULL. */
char *bounds_cgroup_of(pid_t pid);
int bounds_of(pid_t pid, struct bounds *out, struct error *error);
void bounds_free(struct bounds *bounds);
/* Whether the process is in the cgroup that the bounds were taken from. */
bool bounds_still_hold(const struct bounds *bounds, pid_t pid);
/* Gives the cell the caller's limits. Fails if the caller's cgroup has programs that it lacks. */
int bounds_carry_over(struct bounds *bounds, struct cell *cell, struct error *error);
