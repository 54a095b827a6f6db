/* No mount can cover a name that does not exist, so what appears there is moved out of the way. */
#pragma once

#include "engine/landlock/state.h"

/* The first directory on the way that is the user's own, yet lacks these owner's rights; or -1. */
int aside_find_locked(const struct landlock *sandbox, const char *path, mode_t needed);
/* Renames and reports whatever has taken a protected name. Nothing is deleted. */
int aside_sweep(const struct landlock *sandbox, struct error *error);
