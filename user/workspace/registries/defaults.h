/* Asks a package manager where it downloads from when the user's settings do not say. */
#pragma once

#include "policy/builder.h"

/* Adds URLs. It warns if there are none. No tool runs from or in a place that a task can write. */
void registries_ask_tools(struct policy_builder *builder, const char *profile, string_list *urls);
