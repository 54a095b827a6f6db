/*
 * Grants what a linked worktree or a submodule needs of its git directory outside the workspace.
 * A task may have forged the workspace's .git file, so the directory must point back to it.
 */
#pragma once

#include "policy/builder.h"

void git_add_grants(struct policy_builder *builder);
