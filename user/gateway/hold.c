#include "gateway/hold.h"

#include "base/cleanup.h"

/* The oldest first, which is the order in which most are released. */
static TAILQ_HEAD(, hold) holds = TAILQ_HEAD_INITIALIZER(holds);
static uint32_t last_number;

static void end(struct hold *hold, bool is_allowed)
{
    TAILQ_REMOVE(&holds, hold, link);
    event_free(TAKE_PTR(hold->timer));
    hold->number = 0;
    hold->on_end(hold->context, is_allowed);
}

static void on_timer(evutil_socket_t fd, short what, void *hold)
{
    (void)fd;
    (void)what;
    end(hold, false);
}

void hold_begin(struct hold *hold, const struct gateway *gateway, unsigned limit_ms,
                hold_end_fn *on_end, void *context)
{
    last_number = last_number % UINT32_MAX + 1;
    *hold = (struct hold){.number = last_number,
                          .timer = evtimer_new(gateway->events, on_timer, hold),
                          .on_end = on_end,
                          .context = context};
    struct timeval limit = {limit_ms / 1000, limit_ms % 1000 * 1000L};
    evtimer_add(hold->timer, &limit);
    TAILQ_INSERT_TAIL(&holds, hold, link);
}

void hold_release(uint32_t number, bool is_allowed)
{
    struct hold *hold = TAILQ_FIRST(&holds);
    while (hold && hold->number != number)
        hold = TAILQ_NEXT(hold, link);
    if (hold)
        end(hold, is_allowed);
}

void hold_release_all(void)
{
    while (!TAILQ_EMPTY(&holds))
        end(TAILQ_FIRST(&holds), false);
}
