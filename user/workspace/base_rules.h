/* The parts of the base that concern the system, not the workspace or the home. */
#pragma once

#include "policy/builder.h"

void base_find_temp_directories(struct policy_builder *builder);
/* Whether the path is the root, a shared temporary directory, the home, or above one of them. */
bool base_is_too_wide(const struct policy_builder *builder, const char *path);
/* Passes PATH, TERM, the locale and the like. */
void base_add_environment(struct policy_builder *builder);
/* Adds the rules for /usr, /etc, /dev, /proc, /sys and the shared temporary directories. */
void base_add_system(struct policy_builder *builder);
/* Makes the directories on PATH readable, with the libraries beside them. */
void base_add_search_path(struct policy_builder *builder);
