/* A Cargo index names the host of its crates, and the user's own Cargo keeps a copy of that. */
#pragma once

#include "policy/builder.h"

/* Adds the URL that the crates of the index at this URL come from, if that is known. */
void cargo_cache_find_downloads(struct policy_builder *builder, const char *index,
                                string_list *urls);
