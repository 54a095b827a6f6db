/* Warns of grants that expose credentials, or let a task run code outside the sandbox. */
#pragma once

#include "policy/builder.h"

void warn_of_wide_grants(struct policy_builder *builder);
