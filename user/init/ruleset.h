/* The Landlock ruleset: the grants, and what this kernel can scope. */
#pragma once

#include "engine/landlock/state.h"

/* In the sandbox's own view of the files, before the guards cover any. */
int ruleset_build(struct landlock *sandbox, struct error *error);
int ruleset_enforce(const struct landlock *sandbox, struct error *error);
