/*
 * Where in the cgroup2 tree a process can be given limits. That is as near to its own cgroup as can
 * be, so that it stays under the limits above. Every path here is within the tree.
 */
#pragma once

#include "engine/privileged/cgroup.h"

/* A bit for each enum cgroup_limit. */
typedef unsigned limit_kinds;
enum {
    ALL_LIMITS = (1 << LIMIT_COUNT) - 1
};

limit_kinds limit_kinds_of(const struct limit_values *values);
/* Those whose controllers a cgroup has. */
limit_kinds limit_kinds_at(int tree, const char *cgroup);

/* Where a process of some cgroup can be given limits. */
struct limit_place {
    char *parent;      /* the nearest cgroup above it that can have limited children */
    char *top;         /* the highest that this process may write, where controllers come from */
    limit_kinds kinds; /* what it can enforce */
    struct limit_values bounds; /* the tightest limits of the cgroups that the process leaves */
};

/* Changes nothing. */
int limit_place_find(int tree, const char *cgroup, struct limit_place *out, struct error *error);
/*
 * These two look at the cgroups that a process leaves: `cgroup`, and those above it that do not
 * hold `destination`. The first lowers the bounds to their limits; with no destination it reads
 * them all. The second fails if one has a restriction that is not among the bounds.
 */
int limit_bounds_read(int tree, const char *cgroup, const char *destination,
                      struct limit_values *bounds, struct error *error);
int limit_check_departure(int tree, const char *cgroup, const char *destination,
                          struct error *error);
void limit_place_free(struct limit_place *place);
