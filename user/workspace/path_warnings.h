/* Warns of the user's paths that are misread, are missing, or restrict less than they seem to. */
#pragma once

#include "policy/builder.h"

/* Reads builder->written, so it must come before file_rules_resolve moves the rules away. */
void warn_of_written_paths(struct policy_builder *builder);
