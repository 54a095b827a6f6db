/* No mount can cover a name that does not exist, so what appears there is moved out of the way. */
#pragma once

#include "landlock/state.h"

/* Renames and reports whatever has taken a protected name. Nothing is deleted. */
int aside_sweep(const struct landlock *sandbox, struct error *error);
