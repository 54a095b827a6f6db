#include "init/blocking_call.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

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

static int64_t ticks_allowed(int socket)
{
    struct timeval limit = {0};
    socklen_t size = sizeof(limit);
    (void)getsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, &size);
    return limit.tv_sec || limit.tv_usec ? (limit.tv_sec * 1000 + limit.tv_usec / 1000) / TICK_MS
                                         : -1;
}

struct blocking_call blocking_call_begin(struct caller *caller, int socket, int flags,
                                         int timeout_error)
{
    struct blocking_call blocking_call = {
        .caller = caller, .ticks_left = -1, .timeout_error = timeout_error};
    if ((flags & MSG_DONTWAIT) || (fcntl(socket, F_GETFL) & O_NONBLOCK))
        return blocking_call;
    (void)broker_add_thread(caller->broker);
    blocking_call.ticks_left = ticks_allowed(socket);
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
    return blocking_call->ticks_left-- == 0 ? -blocking_call->timeout_error
                                            : caller_interruption(blocking_call->caller);
}

void blocking_call_end(struct blocking_call *blocking_call)
{
    if (!blocking_call->has_timer)
        return;
    (void)timer_delete(blocking_call->timer);
    let_ticks_in(SIG_BLOCK);
}
