#include "init/launcher.h"

#include <poll.h>
#include <unistd.h>

#include "log/protocol.h"

enum {
    WAIT_LIMIT_MS = 250
};

void launcher_send_decision(const struct init *sandbox, struct decision *decision)
{
    /* After one wait in vain, calls go at full speed until the launcher reads again. */
    static atomic_bool is_stalled;
    clock_gettime(CLOCK_REALTIME, &decision->time);
    decision->uid = getuid();
    AUTO_BUFFER struct buffer body = {0};
    decision_write(&body, decision);
    /* POLLOUT needs three quarters of the buffer free, which leaves room for other messages. */
    struct pollfd room = {.fd = INIT_SOCKET, .events = POLLOUT};
    bool has_room = TEMP_FAILURE_RETRY(poll(&room, 1, is_stalled ? 0 : WAIT_LIMIT_MS)) > 0;
    is_stalled = !has_room;
    if (!has_room || !message_try_send(INIT_SOCKET, INIT_DECISION, body.data, body.length))
        sandbox->shared->lost_decisions++;
}

void launcher_send_failure(const struct error *error)
{
    AUTO_BUFFER struct buffer body = {0};
    field_add_text(&body, error->text);
    (void)message_try_send(INIT_SOCKET, INIT_FAILURE, body.data, body.length);
}
