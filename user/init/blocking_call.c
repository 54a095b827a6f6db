#include "init/blocking_call.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "init/broker.h"

enum {
    TICK_MS = 20,
    TICK_SIGNAL = SIGALRM,
};

static void on_tick(int number)
{
    (void)number;
}

static void let_ticks_in(int how)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, TICK_SIGNAL);
    (void)pthread_sigmask(how, &only, NULL);
}

struct blocking_call blocking_call_begin(struct caller *caller, uint64_t timeout_ms,
                                         int timeout_error)
{
    struct blocking_call blocking_call = {
        .caller = caller,
        .deadline_ms = timeout_ms ? clock_now_ms() + timeout_ms : 0,
        .timeout_error = timeout_error,
    };
    struct sigevent tick = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
    tick._sigev_un._tid = gettid();
    struct timespec period = {.tv_nsec = TICK_MS * 1000000L};
    (void)sigaction(TICK_SIGNAL, &(struct sigaction){.sa_handler = on_tick}, NULL);
    blocking_call.has_timer = timer_create(CLOCK_MONOTONIC, &tick, &blocking_call.timer) == 0;
    if (blocking_call.has_timer) {
        let_ticks_in(SIG_UNBLOCK);
        (void)timer_settime(blocking_call.timer, 0, &(struct itimerspec){period, period}, NULL);
    }
    return blocking_call;
}

int blocking_call_check(struct blocking_call *blocking_call)
{
    if (blocking_call->deadline_ms && clock_until(blocking_call->deadline_ms) == 0)
        return -blocking_call->timeout_error;
    const struct caller *caller = blocking_call->caller;
    if (!caller || !broker_is_stalled())
        return caller ? caller_interruption(caller) : 0;
    (void)caller_decide(caller,
                        (struct decision){.op = OP_SYSTEM,
                                          .target = "a call that blocks",
                                          .reason = "the limit on processes leaves it no thread"},
                        ENOMEM);
    return -ENOMEM;
}

void blocking_call_end(struct blocking_call *blocking_call)
{
    if (!blocking_call->has_timer)
        return;
    int saved = errno;
    (void)timer_delete(blocking_call->timer);
    let_ticks_in(SIG_BLOCK);
    blocking_call->has_timer = false;
    errno = saved;
}
