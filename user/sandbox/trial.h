/* Compiling a policy as `exec` or the daemon would, with nothing started or installed. */
#pragma once

#include "engine/bpf/plan.h"

struct trial_options {
    const struct policy *policy;
    bool audit;
    bool network_only;
};

/* Counts the entries that the plan and the gateway's routes need, however many they are. */
int trial_compile(const struct trial_options *options, struct plan_size *out, struct error *error);
