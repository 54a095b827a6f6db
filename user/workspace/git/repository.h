/* Finds the repository that is the default workspace, allowing that a task may have made one. */
#pragma once

#include "policy/builder.h"

/* The top of the user's own repository around a resolved directory, or NULL. */
char *repository_find(struct policy_builder *builder, const char *start);
/* Refuses relative restrictions if the default workspace is a repository inside an unrelated one.
 */
int repository_check_nesting(struct policy_builder *builder, struct error *error);
/* Keeps the task from making a repository that the next run from here would find first. */
void repository_keep_top(struct policy_builder *builder);
