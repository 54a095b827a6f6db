/* The effects of network denials that depend on the other rules. */
#pragma once

#include "policy/builder.h"

/*
 * Applies "all" in network.deny, denies the addresses that /etc/hosts gives to denied names, and
 * warns where a denial can be avoided. It may remove file rules, so call it before they are
 * indexed.
 */
void net_denials_complete(struct policy_builder *builder);
