/* The Landlock ruleset: the grants, and what this kernel can scope. */
#pragma once

#include "init/streams.h"

/* Sets sandbox->ruleset, from the grants as the sandbox's own mounts show them. */
int ruleset_build(struct init *sandbox, struct error *error);
/* In a command's process: adds rules for its streams, and proves that Landlock then refuses. */
int ruleset_enforce(const struct init *sandbox, const struct streams *streams, struct error *error);
