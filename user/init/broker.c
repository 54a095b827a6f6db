/*
 * Any call can block, on a FIFO or a slow file system. So a thread that takes a call first makes
 * sure that another waits for the next one.
 */
#include "init/broker.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "init/caller.h"
#include "init/handles.h"

/* Since Linux 6.6: the task and the broker hand one processor back and forth. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIF_SYNC_WAKE_UP 1UL

enum {
    MAX_PARKED_THREADS = 16,
    STACK_BYTES = 512 << 10,
};

/* The threads for one listener. The last to leave closes it and frees this. */
struct broker {
    const struct init *sandbox;
    int listener;
    atomic_int threads;
    atomic_int receivers; /* those that wait for a call, or are on their way to */
    atomic_int parked;    /* those that wait on `work`, since a call wakes every receiver */
    sem_t work;
};

static pthread_mutex_t directory_lock = PTHREAD_MUTEX_INITIALIZER;
static __thread bool has_own_directory;
static __thread bool holds_directory_lock;

void broker_claim_directory(void)
{
    if (has_own_directory || holds_directory_lock)
        return;
    pthread_mutex_lock(&directory_lock);
    holds_directory_lock = true;
}

void broker_release_directory(void)
{
    if (holds_directory_lock)
        pthread_mutex_unlock(&directory_lock);
    holds_directory_lock = false;
}

static void answer(const struct caller *caller, long result)
{
    struct seccomp_notif_resp response = {.id = caller->call.id};
    if (result == CALLER_CONTINUE)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (result < 0)
        response.error = (int)result;
    else
        response.val = result;
    (void)TEMP_FAILURE_RETRY(ioctl(caller->listener, SECCOMP_IOCTL_NOTIF_SEND, &response));
}

/* Adds `step` to the count unless that stands at `bound`. */
static bool count_unless(atomic_int *count, int step, int bound)
{
    for (int now = *count; now != bound;)
        if (atomic_compare_exchange_weak(count, &now, now + step))
            return true;
    return false;
}

static void *serve(void *context);

static bool add_thread(struct broker *broker, void *(*run)(void *))
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    broker->threads++;
    bool has_started = pthread_create(&(pthread_t){0}, &attributes, run, broker) == 0;
    pthread_attr_destroy(&attributes);
    if (!has_started)
        broker->threads--;
    return has_started;
}

static bool add_receiver(struct broker *broker)
{
    broker->receivers++;
    if (count_unless(&broker->parked, -1, 0))
        return sem_post(&broker->work) == 0;
    if (add_thread(broker, serve))
        return true;
    broker->receivers--;
    return false;
}

bool broker_is_stalled(struct broker *broker, int blocked)
{
    struct pollfd calls = {.fd = broker->listener, .events = POLLIN};
    return blocked >= broker->threads && !add_receiver(broker) && poll(&calls, 1, 0) > 0 &&
           (calls.revents & POLLIN);
}

/* Counts this thread as a receiver again, unless there are enough. */
static bool rejoin(struct broker *broker)
{
    if (++broker->receivers <= INIT_BROKER_THREADS)
        return true;
    broker->receivers--;
    return false;
}

/* False if this thread is not needed any more. */
static bool park(struct broker *broker)
{
    /* A parked thread would use up the task's share of a limit. */
    int most = broker->sandbox->options.has_task_limit ? 0 : MAX_PARKED_THREADS;
    if (broker->receivers == 0) {
        broker->receivers++;
        return true;
    }
    return count_unless(&broker->parked, 1, most) &&
           TEMP_FAILURE_RETRY(sem_wait(&broker->work)) == 0;
}

static bool has_no_tasks(const struct broker *broker)
{
    struct pollfd state = {.fd = broker->listener};
    return state.fd < 0 || (poll(&state, 1, 0) > 0 && (state.revents & POLLHUP));
}

/* False if this thread is not needed any more. */
static bool serve_one(struct broker *broker)
{
    struct caller caller = {
        .sandbox = broker->sandbox, .broker = broker, .listener = broker->listener};
    if (ioctl(caller.listener, SECCOMP_IOCTL_NOTIF_RECV, &caller.call) < 0) {
        if (!has_no_tasks(broker))
            return true;
        if (count_unless(&broker->parked, -1, 0))
            (void)sem_post(&broker->work);
        return false;
    }
    if (--broker->receivers == 0)
        (void)add_receiver(broker);
    caller.thread = (pid_t)caller.call.pid;
    caller.rules = broker->sandbox->rules;
    caller.rule = calls_find(broker->sandbox->conditions, &caller.call.data);
    long result = caller.rule ? caller.rule->handler(&caller) : -ENOSYS;
    broker_release_directory();
    /* Before the answer, or the task's next call could find no receiver and wake a third thread. */
    bool has_rejoined = rejoin(broker);
    if (result != CALLER_ANSWERED)
        answer(&caller, result);
    return has_rejoined || park(broker);
}

static void leave(struct broker *broker)
{
    if (--broker->threads)
        return;
    close_fd(&broker->listener);
    free(broker);
}

static void *serve(void *context)
{
    has_own_directory = unshare(CLONE_FS) == 0;
    while (serve_one(context))
        continue;
    handles_close_all();
    leave(context);
    return NULL;
}

static void *wait_and_serve(void *context)
{
    struct broker *broker = context;
    (void)TEMP_FAILURE_RETRY(sem_wait(&broker->work));
    return serve(broker);
}

struct broker *broker_prepare(const struct init *sandbox)
{
    struct broker *broker = xcalloc(1, sizeof(*broker));
    *broker = (struct broker){.sandbox = sandbox, .listener = -1, .threads = 1};
    (void)sem_init(&broker->work, 0, 0);
    while (broker->parked < INIT_BROKER_THREADS && add_thread(broker, wait_and_serve))
        broker->parked++;
    return broker;
}

void broker_start(struct broker *broker, int listener)
{
    broker->listener = listener;
    (void)ioctl(listener, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
    (void)add_receiver(broker);
    leave(broker);
}
