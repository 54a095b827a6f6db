#include "init/blocking_call.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/queue.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "init/broker.h"

enum {
    TICK_MS = 20,
    WAKE_SIGNAL = SIGALRM,
};

struct waiter {
    const struct caller *caller;
    pthread_t thread;
    uint64_t deadline_ms; /* 0 for none */
    int timeout_error;
    atomic_int result; /* 0 until the wait is to end */
    LIST_ENTRY(waiter) link;
};

static __thread struct waiter own;
/* The lock covers the list and the timer. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, waiter) waiters;
static int waiter_count;
static int timer = -1;
static bool is_ticking;

static void on_wake(int number)
{
    (void)number;
}

static void let_wake_in(int how)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, WAKE_SIGNAL);
    (void)pthread_sigmask(how, &only, NULL);
}

static void set_ticking(bool ticks)
{
    struct timespec period = {.tv_nsec = ticks ? TICK_MS * 1000000L : 0};
    if (ticks != is_ticking)
        (void)timerfd_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
    is_ticking = ticks;
}

struct blocking_call blocking_call_begin(const struct caller *caller, uint64_t timeout_ms,
                                         int timeout_error)
{
    own = (struct waiter){.caller = caller,
                          .thread = pthread_self(),
                          .deadline_ms = timeout_ms ? clock_now_ms() + timeout_ms : 0,
                          .timeout_error = timeout_error};
    let_wake_in(SIG_UNBLOCK);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&waiters, &own, link);
    waiter_count++;
    set_ticking(true);
    pthread_mutex_unlock(&lock);
    return (struct blocking_call){caller};
}

int blocking_call_check(const struct blocking_call *blocking_call)
{
    int result = blocking_call->caller ? own.result : 0;
    if (result == -ENOMEM)
        (void)caller_decide(
            blocking_call->caller,
            (struct decision){.op = OP_SYSTEM,
                              .target = "a call that blocks",
                              .reason = "the limit on processes leaves it no thread"},
            ENOMEM);
    return result;
}

void blocking_call_end(struct blocking_call *blocking_call)
{
    if (!blocking_call->caller)
        return;
    int saved = errno;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(&own, link);
    waiter_count--;
    pthread_mutex_unlock(&lock);
    let_wake_in(SIG_BLOCK);
    blocking_call->caller = NULL;
    errno = saved;
}

int blocking_calls_prepare(void)
{
    (void)sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = on_wake}, NULL);
    return timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
}

/* One call that gives way in a round frees a thread for those that wait. */
static int why_it_ends(const struct waiter *waiter, bool may_give_way)
{
    if (waiter->deadline_ms && clock_until(waiter->deadline_ms) == 0)
        return -waiter->timeout_error;
    if (may_give_way && broker_is_stalled(waiter->caller->broker, waiter_count))
        return -ENOMEM;
    return caller_interruption(waiter->caller);
}

void blocking_calls_watch(void)
{
    uint64_t ticks;
    if (read(timer, &ticks, sizeof(ticks)) < 0)
        return;
    pthread_mutex_lock(&lock);
    bool may_give_way = true;
    struct waiter *waiter;
    LIST_FOREACH(waiter, &waiters, link)
    {
        if (!waiter->result)
            waiter->result = why_it_ends(waiter, may_give_way);
        may_give_way = may_give_way && !waiter->result;
        /* Again in each round, since a signal just before the call interrupts nothing. */
        if (waiter->result)
            (void)pthread_kill(waiter->thread, WAKE_SIGNAL);
    }
    set_ticking(waiter_count > 0);
    pthread_mutex_unlock(&lock);
}
