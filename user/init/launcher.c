#include "init/launcher.h"

#include <poll.h>

#include "log/protocol.h"

enum {
    WAIT_LIMIT_MS = 100
};

static void send_decision(const struct init *sandbox, uint16_t type, struct decision *decision)
{
    AUTO_BUFFER struct buffer body = {0};
    decision_write(&body, decision);
    if (!init_try_send(INIT_SOCKET, type, body.data, body.length))
        sandbox->shared->lost_decisions++;
}

void launcher_send_decision(const struct init *sandbox, struct decision *decision)
{
    clock_gettime(CLOCK_REALTIME, &decision->time);
    decision->uid = sandbox->options.user->uid;
    /* POLLOUT needs three quarters of the buffer free, which leaves room for other messages. */
    struct pollfd room = {.fd = INIT_SOCKET, .events = POLLOUT};
    if (poll(&room, 1, sandbox->shared->lost_decisions ? 0 : WAIT_LIMIT_MS) > 0)
        send_decision(sandbox, INIT_DECISION, decision);
    else
        sandbox->shared->lost_decisions++;
}

void launcher_send_failure(const struct error *error)
{
    AUTO_BUFFER struct buffer body = {0};
    field_add_text(&body, error->text);
    (void)init_try_send(INIT_SOCKET, INIT_FAILURE, body.data, body.length);
}

static void send_set_aside(const void *context, struct decision *decision)
{
    send_decision(context, INIT_SET_ASIDE, decision);
}

int launcher_sweep(const struct init *sandbox, struct error *error)
{
    return aside_sweep(&(struct sweep){&sandbox->layout, sandbox->shared->must_stay_absent,
                                       send_set_aside, sandbox},
                       error);
}
