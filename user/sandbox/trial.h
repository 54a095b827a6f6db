/* Compiling a policy as `exec` or the daemon would, with nothing started or installed. */
#pragma once

#include "engine/bpf/plan.h"

struct trial_options {
    const struct policy *policy;
    bool audit;
};

/* Fails if the gateway could not route to all the names. */
int trial_route(const struct trial_options *options, struct error *error);
/* Counts the entries that the plan and the gateway's routes need, however many they are. */
int trial_compile(const struct trial_options *options, struct plan_size *out, struct error *error);
