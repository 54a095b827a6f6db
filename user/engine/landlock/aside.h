/* No mount can cover a name that does not exist, so what appears there is moved out of the way. */
#pragma once

#include "engine/landlock/layout.h"
#include "log/decision.h"

/* Init sweeps while it lives. If it is killed, the launcher makes the last sweep. */
struct sweep {
    const struct layout *layout;
    const bool *must_stay_absent; /* for each guard */
    void (*on_set_aside)(const void *context, struct decision *decision);
    const void *context;
};

/* The first directory on the way that is the user's own, yet lacks these owner's rights; or -1. */
int aside_find_locked(const struct layout *layout, const char *path, mode_t needed);
/* Renames and reports whatever has taken a protected name. Nothing is deleted. */
int aside_sweep(const struct sweep *job, struct error *error);
