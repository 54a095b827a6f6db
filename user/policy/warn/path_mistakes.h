/* Finds valid paths that seem to hold a list or another tool's syntax. A path that exists is fine.
 */
#pragma once

#include "policy/builder.h"

/* The paths that seem to be written in this one; fewer than two if it seems to be one. */
string_list path_split_list(struct policy_builder *builder, const char *origin, const char *text,
                            bool is_folded);
/* Why the path is not read as it seems to be meant, and what to write. NULL if nothing is odd. */
char *path_find_mistake(struct policy_builder *builder, const char *origin, uint32_t effects,
                        const char *text, bool is_folded);
/* Resolves a path as a rule from this origin would. Its path is NULL if the text is not one. */
struct resolved path_resolve_text(struct policy_builder *builder, const char *origin,
                                  const char *text);
