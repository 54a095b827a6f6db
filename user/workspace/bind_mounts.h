/* A bind mount shows a restricted object under a second path, which must be restricted too. */
#pragma once

#include "policy/builder.h"

/* Repeats each of the user's restrictions on a plain path for every other mount that shows it. */
void bind_mounts_restrict(struct policy_builder *builder);
