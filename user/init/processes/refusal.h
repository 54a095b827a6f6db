/* Refusals that no policy can lift, with the texts that the bpf engine logs for them. */
#pragma once

#include "init/caller.h"

struct refusal {
    const char *target;
    bool is_probe; /* programs try it and carry on without it, so the summary leaves it out */
};

/* Gives -error, or CALLER_CONTINUE in audit mode. */
static inline long refusal_log(const struct caller *caller, const struct refusal *refusal,
                               int error)
{
    struct decision decision = {.op = OP_SYSTEM,
                                .target = refusal->target,
                                .rule = "default",
                                .is_probe = refusal->is_probe};
    return caller_decide(caller, decision, error) < 0 ? -error : CALLER_CONTINUE;
}
