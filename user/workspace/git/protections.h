/* Denies writing to the files that git outside the sandbox would later run or take orders from. */
#pragma once

#include "policy/builder.h"

/* Fails if there is too much to protect. A host scope gets a read-only workspace instead. */
int git_add_protections(struct policy_builder *builder, struct error *error);
