/*
 * A cgroup that holds nothing but limits, for the landlock engine. Anyone may make it who may write
 * at its place: root, or the user to whom systemd has delegated that part of the tree.
 */
#pragma once

#include "engine/limits/place.h"

/* All zeroes is none. */
struct limit_cgroup {
    char *name; /* in `parent` */
    int parent;
    int outer; /* it uses the controllers, so that systemd cannot take them from `parent` */
    int tasks; /* its one child, which has the limits */
};

/* Makes it, with no limits yet. Also removes the empty ones there whose makers have died. */
int limit_cgroup_make(int tree, const char *parent, struct limit_cgroup *out, struct error *error);
/* Sets each value, or the place's bound where that is tighter. */
int limit_cgroup_set(int tree, const struct limit_place *place, const struct limit_cgroup *cgroup,
                     const struct limit_values *values, struct error *error);
/* Kills what is left in it. */
struct limit_counts limit_cgroup_remove(struct limit_cgroup *cgroup);
