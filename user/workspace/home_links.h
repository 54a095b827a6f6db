/* The symlinks through which a private home shows what is granted in the real one. */
#pragma once

#include "policy/builder.h"

/* Plans a symlink if the grant lies in the real home. written_path is its path before resolving. */
void home_add_link(struct policy_builder *builder, const struct file_rule *grant,
                   const char *written_path);
/* Sorts the links, and drops each that lies beneath another. */
void home_finish_links(struct policy_builder *builder);
