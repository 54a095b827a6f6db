/* Waiting for a sandbox's next event, and serving its log and its control socket meanwhile. */
#include <poll.h>

#include "base/clock.h"
#include "sandbox/state.h"

enum wait {
    SIGNALS,
    HELPER,
    GATEWAY,
    CONTROL,
    NAMED,
    LIFELINE,
    RECORDER,
    FIRST_OF_ENGINE,
    WAIT_COUNT = FIRST_OF_ENGINE + ENGINE_WAIT_FDS
};

static void add_waits(const struct sandbox *sandbox, wait_list *waits)
{
    const struct helper *helper = sandbox->engine.helper;
    int lifeline = sandbox->options->lifeline;
    int fds[WAIT_COUNT] = {
        [SIGNALS] = sandbox->signals,
        [HELPER] = helper && !sandbox->is_gathering ? helper->fd : -1,
        [GATEWAY] = event_sink_gateway_fd(&sandbox->sink, 0),
        [CONTROL] = sandbox->control,
        [NAMED] = sandbox->named,
        [RECORDER] = sandbox->sink.recorder ? recorder_fd(sandbox->sink.recorder) : -1,
        [LIFELINE] = lifeline > 0 ? lifeline : -1,
    };
    for (size_t i = 0; i < WAIT_COUNT; i++)
        *VECTOR_PUSH(waits) = (struct pollfd){
            .fd = i < FIRST_OF_ENGINE ? fds[i] : sandbox->engine.wait_fds[i - FIRST_OF_ENGINE],
            .events = i == LIFELINE ? POLLRDHUP : POLLIN};
}

void sandbox_collect_decisions(struct sandbox *sandbox)
{
    sandbox->engine.operations->flush(&sandbox->engine);
    sandbox->engine_has_news = true;
    event_sink_drain_gateways(&sandbox->sink);
    if (sandbox->sink.recorder)
        (void)recorder_tend(sandbox->sink.recorder);
}

/* Fails if the helper is gone. */
static int wait_and_serve(struct sandbox *sandbox, int timeout_ms, struct error *error)
{
    struct helper *helper = sandbox->engine.helper;
    timeout_ms = clock_sooner(timeout_ms, questions_tend(sandbox));
    wait_list list = {0};
    add_waits(sandbox, &list);
    timeout_ms = clock_sooner(timeout_ms, jobs_add_waits(&sandbox->jobs, &list));
    AUTO_FREE struct pollfd *waits = list.items;
    timeout_ms = clock_sooner(timeout_ms, event_sink_flush(&sandbox->sink));
    if (sandbox->sink.recorder)
        timeout_ms = clock_sooner(timeout_ms, recorder_tend(sandbox->sink.recorder));
    (void)poll(waits, list.count,
               clock_sooner(timeout_ms, sandbox->is_gathering ? RING_GATHER_MS : -1));

    if (waits[RECORDER].revents)
        recorder_drain(sandbox->sink.recorder);
    if (waits[GATEWAY].revents)
        event_sink_drain_gateways(&sandbox->sink);
    int result = helper && waits[HELPER].revents ? helper->methods->drain(helper) : 0;
    sandbox->is_gathering = waits[HELPER].revents && result == 0;
    if (result < 0)
        return error_set(error, -result,
                         "the privileged part of bpfsbx went away, so the command is ended");
    jobs_serve(&sandbox->jobs, &waits[WAIT_COUNT]);
    for (size_t i = CONTROL; i <= NAMED; i++)
        if (waits[i].revents)
            sandbox_answer(sandbox, waits[i].fd);
    sandbox->has_lost_lifeline = waits[LIFELINE].revents;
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
    bool must_end = sandbox->killer >= 0 || sandbox->has_lost_lifeline;
    return (struct sandbox_event){.kind = must_end ? SANDBOX_KILL : SANDBOX_NOTHING};
}

struct sandbox_event sandbox_next_event(struct sandbox *sandbox, int timeout_ms,
                                        struct error *error)
{
    bool has_pending = sandbox->has_signals || sandbox->engine_has_news;
    if (wait_and_serve(sandbox, has_pending ? 0 : timeout_ms, error) < 0)
        return (struct sandbox_event){.kind = SANDBOX_FAULT};
    return take_pending(sandbox, error);
}
