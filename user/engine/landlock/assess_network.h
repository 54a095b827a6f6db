/* Which network rules a mode cannot hold. */
#pragma once

#include "base/error.h"
#include "engine/landlock/mode.h"
#include "policy/model.h"

/* The mode's field of that name, for a sandbox that starts with this policy. */
bool landlock_sees_arrivals(const struct policy *policy, bool audit);
void landlock_assess_network(const struct policy *policy, const struct landlock_mode *mode,
                             string_list *unenforceable);
/* Fails if the update brings such a rule. Those that --best-effort let the first keep may stay. */
int landlock_check_update(const struct policy *first, const struct policy *update,
                          const struct landlock_mode *mode, struct error *error);
