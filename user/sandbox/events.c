/* Waiting for a sandbox's next event, and serving its log and its control socket meanwhile. */
#include <poll.h>

#include "base/clock.h"
#include "sandbox/state.h"

enum wait {
    SIGNALS,
    HELPER,
    GATEWAY,
    CONTROL,
    FIRST_OF_ENGINE,
    WAIT_COUNT = FIRST_OF_ENGINE + ENGINE_WAIT_FDS
};

/* Fails if the helper is gone. */
static int wait_and_serve(struct sandbox *sandbox, int timeout_ms, struct error *error)
{
    struct helper *helper = sandbox->engine.helper;
    struct pollfd waits[WAIT_COUNT] = {
        [SIGNALS] = {.fd = sandbox->signals},
        [HELPER] = {.fd = helper && !sandbox->is_gathering ? helper->fd : -1},
        [GATEWAY] = {.fd = event_sink_gateway_fd(&sandbox->sink, 0)},
        [CONTROL] = {.fd = sandbox->control},
    };
    for (size_t i = 0; i < WAIT_COUNT; i++) {
        if (i >= FIRST_OF_ENGINE)
            waits[i].fd = sandbox->engine.wait_fds[i - FIRST_OF_ENGINE];
        waits[i].events = POLLIN;
    }
    timeout_ms = clock_sooner(timeout_ms, event_sink_flush(&sandbox->sink));
    (void)poll(waits, WAIT_COUNT,
               clock_sooner(timeout_ms, sandbox->is_gathering ? RING_GATHER_MS : -1));

    if (waits[GATEWAY].revents)
        event_sink_drain_gateways(&sandbox->sink);
    int result = helper && waits[HELPER].revents ? helper->methods->drain(helper) : 0;
    sandbox->is_gathering = waits[HELPER].revents && result == 0;
    if (result < 0)
        return error_set(error, -result,
                         "the privileged part of bpfsbx went away, so the command is ended");
    if (waits[CONTROL].revents)
        sandbox_answer(sandbox);
    for (size_t i = FIRST_OF_ENGINE; i < WAIT_COUNT; i++)
        sandbox->engine_has_news |= waits[i].revents != 0;
    sandbox->has_signals = waits[SIGNALS].revents || sandbox->engine_has_news;
    return 0;
}

/* Signals come first: the launcher may have been stopped, and a SIGCONT outdates a stop's news. */
static struct sandbox_event take_pending(struct sandbox *sandbox, struct error *error)
{
    struct sandbox_event event = {.kind = SANDBOX_SIGNAL};
    while (sandbox->has_signals &&
           read(sandbox->signals, &event.signal, sizeof(event.signal)) == sizeof(event.signal)) {
        if (event.signal.ssi_signo != SIGCHLD)
            return event;
        sandbox->engine_has_news = true;
    }
    sandbox->has_signals = false;

    struct command_event news;
    int result = sandbox->engine_has_news
                     ? sandbox->engine.operations->next_event(&sandbox->engine, &news, error)
                     : 0;
    sandbox->engine_has_news = result > 0;
    if (result > 0)
        return (struct sandbox_event){
            .kind = SANDBOX_COMMAND, .command = news.id, .wait_status = news.wait_status};
    if (result < 0)
        return (struct sandbox_event){.kind = SANDBOX_FAULT};
    return (struct sandbox_event){.kind = sandbox->killer < 0 ? SANDBOX_NOTHING : SANDBOX_KILL};
}

struct sandbox_event sandbox_next_event(struct sandbox *sandbox, int timeout_ms,
                                        struct error *error)
{
    bool has_pending = sandbox->has_signals || sandbox->engine_has_news;
    if (wait_and_serve(sandbox, has_pending ? 0 : timeout_ms, error) < 0)
        return (struct sandbox_event){.kind = SANDBOX_FAULT};
    return take_pending(sandbox, error);
}
