/* Which directory is the workspace, and which of its protections are lifted. */
#pragma once

#include "policy/builder.h"

/* Sets policy.workspace from -w, or else to the repository around the current directory. */
int workspace_choose(struct policy_builder *builder, struct error *error);
/* Whether a policy's `unprotected` bits lift the protection of this name. */
bool workspace_lifts(uint32_t unprotected, const char *protection);
