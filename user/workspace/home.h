/* The rules for the private home, the run's temporary directory and the kept directories. */
#pragma once

#include "policy/builder.h"

/* Chooses the command's HOME and TMPDIR, and grants them and the kept cache. */
int home_add_private(struct policy_builder *builder, struct error *error);
/* Denies other workspaces' kept directories, where a grant would reach them. */
int home_close_kept(struct policy_builder *builder, struct error *error);
