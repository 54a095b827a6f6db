/* Warns of grants that another rule overrides. */
#pragma once

#include "policy/builder.h"

void warn_of_overridden_grants(struct policy_builder *builder);
