/* Denials that no rule can lift. They do not apply to an object that the sandbox owns. */
#pragma once

#include "bpf/common.h"

struct refusal {
    struct event event;     /* what to log */
    struct principal owner; /* of the object; a layer that contains the owner allows the call */
    int error;              /* -errno */
    __u32 silent;           /* whether to leave it out of the log */
};

int refuse_in_layer(const struct plan *plan, struct refusal *refusal);

DEFINE_LAYERED(refuse_in_layers, refuse_in_layer)

static __always_inline int refuse(const struct principal *who, struct refusal *refusal)
{
    struct principal rest = *who;
    describe_current(&refusal->event);
    return hook_result(refuse_in_layers(&rest, refusal));
}

static __always_inline int refuse_over_quota(const struct principal *who)
{
    struct refusal refusal = {.event = {.op = EVENT_SYSTEM, .subject = SUBJECT_QUOTA},
                              .error = -ENOSPC};
    return refuse(who, &refusal);
}

static __always_inline int refuse_if_confined(__u8 subject, __u32 number, int error)
{
    struct principal who;
    if (!find_current(&who))
        return 0;
    struct refusal refusal = {
        .event = {.op = EVENT_SYSTEM, .subject = subject, .number = number},
        .error = error,
    };
    return refuse(&who, &refusal);
}
