/* Turns the workspace's protections into file rules. git/protections.h adds those for git. */
#pragma once

#include "policy/read/protection.h"

/* Restricts the path, unless the protection is lifted or no grant makes the path writable. */
void workspace_protect(struct policy_builder *builder, unsigned protection, uint32_t effects,
                       const char *directory, const char *path);
/* Likewise keeps entries from being made in a resolved directory, or removed from it. */
void workspace_protect_entries(struct policy_builder *builder, unsigned protection,
                               const char *directory);
/* Protects .vscode and the other names at the top of the workspace. */
void workspace_protect_top(struct policy_builder *builder);
