/* A command leaves its caller's cgroup for the sandbox's, and must escape no limit by that. */
#pragma once

#include "engine/privileged/resources.h"

struct caller_cgroup {
    char *cgroup; /* the caller's, within the cgroup2 tree */
    /* If the caller is in a sandbox, that sandbox, as struct slot_record has it. Else empty. */
    char outer_cgroup[sizeof(((struct slot_record *)NULL)->outer_cgroup)];
    struct limit_values limits; /* the tightest above the caller, once carried over */
};

int caller_cgroup_read(pid_t pid, struct caller_cgroup *out, struct error *error);
void caller_cgroup_free(struct caller_cgroup *caller_cgroup);
/* Whether the process is in the cgroup that the caller was in. */
bool caller_cgroup_holds(const struct caller_cgroup *caller_cgroup, pid_t pid);
/* Fails if a move to `destination` would escape the BPF programs of the caller's cgroup. */
int caller_cgroup_check_filters(const struct caller_cgroup *caller_cgroup, int tree,
                                int destination, struct error *error);
/* Checks that, and gives the sandbox the caller's limits. */
int caller_cgroup_carry_over(struct caller_cgroup *caller_cgroup, struct resources *resources,
                             struct error *error);
