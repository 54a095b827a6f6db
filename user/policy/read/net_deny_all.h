/* "all" in network.deny; private to user/policy. */
#pragma once

#include "policy/builder.h"

/* Takes back every network grant, and says so. Call it before the file rules are indexed. */
void net_deny_all(struct policy_builder *builder);
