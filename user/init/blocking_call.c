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

struct patience patience_begin(struct caller *caller, int socket, int flags, int timeout_error)
{
    struct patience patience = {.caller = caller, .ticks_left = -1, .timeout_error = timeout_error};
    if ((flags & MSG_DONTWAIT) || (fcntl(socket, F_GETFL) & O_NONBLOCK))
        return patience;
    (void)calls_add_thread();
    patience.ticks_left = ticks_allowed(socket);
    struct sigevent tick = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
    tick._sigev_un._tid = gettid();
    struct timespec period = {.tv_nsec = TICK_MS * 1000000L};
    (void)sigaction(TICK_SIGNAL, &(struct sigaction){.sa_handler = on_tick}, NULL);
    patience.has_timer = timer_create(CLOCK_MONOTONIC, &tick, &patience.timer) == 0;
    if (patience.has_timer) {
        let_ticks_in(SIG_UNBLOCK);
        (void)timer_settime(patience.timer, 0, &(struct itimerspec){period, period}, NULL);
    }
    return patience;
}

int patience_check(struct patience *patience)
{
    return patience->ticks_left-- == 0 ? -patience->timeout_error
                                       : caller_interruption(patience->caller);
}

void patience_end(struct patience *patience)
{
    if (!patience->has_timer)
        return;
    (void)timer_delete(patience->timer);
    let_ticks_in(SIG_BLOCK);
}
