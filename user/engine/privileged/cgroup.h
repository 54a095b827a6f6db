/* A sandbox's cgroup. Needs root, or a part of the tree that is delegated. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "engine/helper/protocol.h"

/* Gives the new cgroup's descriptor, or -errno. */
int cgroup_make(int parent, const char *name, struct error *error);
const char *cgroup_controller(enum cgroup_limit kind);
/* As a policy names it. */
const char *cgroup_limit_name(enum cgroup_limit kind);
/* -EOPNOTSUPP where the controller is missing. */
int cgroup_limit(int parent, int cgroup, enum cgroup_limit kind, uint64_t value,
                 struct error *error);
/* A counter from a file such as memory.events, or 0. */
uint64_t cgroup_count(int cgroup, const char *file, const char *counter);
struct limit_counts cgroup_count_limits(int cgroup);
/* Kills all that runs in it or beneath, and waits for that. Allocates nothing. 0 or -errno. */
int cgroup_kill(int cgroup);
/* Kills all that runs in it, and removes it with any beneath it. 0 or -errno; absent is 0. */
int cgroup_destroy(int parent, const char *name);
