/*
 * What a linked worktree or a submodule needs of a git directory that lies outside the workspace.
 * The workspace's pointer may be forged, so only a directory that points back is believed.
 */
#pragma once

#include "policy/builder.h"

void git_add_grants(struct policy_builder *builder);
