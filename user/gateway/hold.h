/* A connection or a query that waits for the launcher, which names it by a number. */
#pragma once

#include "gateway/gateway.h"

/* `is_allowed` is false unless the launcher has said otherwise in time. */
typedef void hold_end_fn(void *context, bool is_allowed);

/* All zeroes is one that does not wait. It must not move while it does. */
struct hold {
    TAILQ_ENTRY(hold) link;
    uint32_t number; /* 0 unless it waits */
    struct event *timer;
    hold_end_fn *on_end;
    void *context;
};

/* on_end is called once, from the event loop. */
void hold_begin(struct hold *hold, const struct gateway *gateway, unsigned limit_ms,
                hold_end_fn *on_end, void *context);
/* Does nothing if that hold has ended. */
void hold_release(uint32_t number, bool is_allowed);
void hold_release_all(void);
