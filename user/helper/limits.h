/* Limits for a caller of the landlock engine to whom no cgroup is delegated. */
#pragma once

#include <sys/socket.h>

#include "engine/limits/cgroup.h"

/*
 * Moves the caller's child, of which `process` is a pidfd, into a new cgroup with these limits.
 * With `keeps_filters` it refuses to take the child from under a cgroup's BPF programs. Call
 * limit_cgroup_remove even if it fails.
 */
int limits_confine(int process, const struct ucred *caller, bool keeps_filters,
                   const struct limit_values *values, struct limit_cgroup *out,
                   struct error *error);
