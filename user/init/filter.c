#include "init/filter.h"

#include <pthread.h>
#include <semaphore.h>

#include "base/cleanup.h"

/* Ends the EINTR that a signal causes before the broker has received the call. */
#define FLAG_RESTART_BEFORE_RECV (1U << 6)

/* The filter sends sendmsg(2) to the broker, so a thread without it must send the listener. */
struct handover {
    int socket;
    int listener;
    sem_t is_ready;
    int result;
};

static void *hand_over(void *context)
{
    struct handover *handover = context;
    (void)sem_wait(&handover->is_ready);
    if (handover->listener >= 0)
        handover->result =
            message_send(handover->socket, MESSAGE_REPLY, NULL, &handover->listener, 1);
    return NULL;
}

static int load(const struct init *sandbox, unsigned flags)
{
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        flags | SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                        &filter_programs[sandbox->conditions]);
}

static int load_with_listener(const struct init *sandbox, int socket, struct error *error)
{
    struct handover handover = {.socket = socket};
    (void)sem_init(&handover.is_ready, 0, 0);
    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, hand_over, &handover)))
        return error_errno(error, "cannot start the command's process");
    /* Once the broker has begun a call, a signal must not make the task begin it again. */
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    AUTO_CLOSE int listener = load(sandbox, flags | FLAG_RESTART_BEFORE_RECV);
    if (listener < 0 && errno == EINVAL)
        listener = load(sandbox, flags);
    int result = listener < 0 ? error_errno(error, "cannot install the seccomp filter") : 0;
    handover.listener = listener;
    (void)sem_post(&handover.is_ready);
    (void)pthread_join(thread, NULL);
    errno = -handover.result;
    return errno ? error_errno(error, "cannot pass the seccomp listener to the broker") : result;
}

int filter_install(const struct init *sandbox, int socket, struct error *error)
{
    int result = 0;
    if (sandbox->options.mode.has_broker)
        result = load_with_listener(sandbox, socket, error);
    else if (load(sandbox, 0) < 0)
        result = error_errno(error, "cannot install the seccomp filter");
    return result;
}

int filter_confine_init(struct error *error)
{
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter_of_init) != 0)
        return error_errno(error, "cannot install init's seccomp filter");
    return 0;
}
