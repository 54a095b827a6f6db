#include "init/broker.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/buffer.h"
#include "base/socket_kind.h"
#include "base/tree.h"
#include "init/capabilities.h"
#include "init/filter.h"
#include "init/sockets.h"

enum {
    MAX_IDLE_THREADS = 2
};

/* The threads for one listener. The last to leave closes it and frees this. */
struct broker {
    const struct init *sandbox;
    int listener;
    atomic_int threads;
    atomic_int idle_threads;
};

static long refuse(const struct caller *caller, const struct call_rule *rule)
{
    const __u64 *arguments = caller->call.data.args;
    bool is_socket = rule->number == SYS_socket || rule->number == SYS_socketpair;
    AUTO_BUFFER struct buffer target = {0};
    if (is_socket)
        socket_kind_describe(&target, (uint32_t)arguments[0], (uint32_t)arguments[1] & 0xf,
                             (uint32_t)arguments[2]);
    else if (rule->target)
        buffer_add_text(&target, rule->target);
    else
        buffer_printf(&target, "ioctl %#x", (uint32_t)arguments[1]);
    caller_log(caller, (struct decision){.verdict = VERDICT_DENY,
                                         .op = is_socket ? OP_SOCKET : OP_SYSTEM,
                                         .target = buffer_text(&target),
                                         .is_probe = rule->is_probe});
    return -rule->error;
}

/* kill(0, ...), for those members of the group that are in the sandbox. */
static long signal_group(const struct caller *caller)
{
    int number = (int)caller->call.data.args[1];
    pid_t group = getpgid(caller->process);
    AUTO(string_list_free) string_list names = {0};
    int result = tree_list(AT_FDCWD, "/proc", &names);
    VECTOR_FOR_EACH (name, &names) {
        pid_t pid = (pid_t)strtol(*name, NULL, 10);
        if (pid > 1 && getpgid(pid) == group && kill(pid, number) < 0 && errno == EINVAL)
            return -EINVAL;
    }
    return result;
}

static long perform(struct caller *caller)
{
    const struct call_rule *rule = filter_find_rule(caller->sandbox, &caller->call.data);
    int result = rule ? caller_open(caller) : -ENOSYS;
    if (result < 0)
        return result;
    switch (rule->action) {
    case CALL_MAKE_SOCKET:
        return sockets_make(caller);
    case CALL_USE_SOCKET:
        return sockets_use(caller);
    case CALL_SIGNAL_GROUP:
        return signal_group(caller);
    case CALL_SHARE_DESCRIPTORS:
        caller_note_shared_descriptors();
        return CALLER_CONTINUE;
    default:
        return refuse(caller, rule);
    }
}

static bool receive(struct broker *broker, struct caller *caller)
{
    *caller = (struct caller){
        .sandbox = broker->sandbox, .broker = broker, .listener = broker->listener, .pidfd = -1};
    return ioctl(caller->listener, SECCOMP_IOCTL_NOTIF_RECV, &caller->call) == 0;
}

static void answer(struct caller *caller, long result)
{
    struct seccomp_notif_resp response = {.id = caller->call.id};
    if (result == CALLER_CONTINUE)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (result < 0)
        response.error = (int)result;
    else
        response.val = result;
    (void)TEMP_FAILURE_RETRY(ioctl(caller->listener, SECCOMP_IOCTL_NOTIF_SEND, &response));
    close_fd(&caller->pidfd);
}

static bool has_no_users(const struct broker *broker)
{
    struct pollfd state = {.fd = broker->listener};
    return poll(&state, 1, 0) > 0 && (state.revents & POLLHUP);
}

/* False if this thread is not needed any more. */
static bool serve_one(struct broker *broker)
{
    struct caller caller;
    if (!receive(broker, &caller))
        return !has_no_users(broker);
    broker->idle_threads--;
    answer(&caller, perform(&caller));
    for (int idle = broker->idle_threads; idle < MAX_IDLE_THREADS;)
        if (atomic_compare_exchange_weak(&broker->idle_threads, &idle, idle + 1))
            return true;
    return false;
}

static void *serve(void *context)
{
    struct broker *broker = context;
    /* Each thread takes on its callers' directories and umasks. */
    if (capabilities_limit_thread(BROKER_CAPABILITIES) < 0 || unshare(CLONE_FS) < 0)
        _exit(EXIT_REFUSED);
    while (serve_one(broker))
        continue;
    if (--broker->threads == 0) {
        close_fd(&broker->listener);
        free(broker);
    }
    return NULL;
}

bool broker_add_thread(struct broker *broker)
{
    pthread_t thread;
    if (broker->idle_threads > 0)
        return true;
    broker->threads++;
    broker->idle_threads++;
    if (pthread_create(&thread, NULL, serve, broker) == 0) {
        (void)pthread_detach(thread);
        return true;
    }
    broker->threads--;
    broker->idle_threads--;
    return false;
}

void broker_start(const struct init *sandbox, int *listener)
{
    struct broker *broker = xcalloc(1, sizeof(*broker));
    *broker = (struct broker){.sandbox = sandbox, .listener = *listener};
    if (broker_add_thread(broker))
        *listener = -1;
    else
        free(broker);
}

void broker_serve(const struct init *sandbox, int *listener)
{
    broker_start(sandbox, listener);
    /* The sandbox has all the tasks that it may have, and the main thread must not block. */
    struct caller caller;
    if (*listener >= 0 && receive(&(struct broker){.listener = *listener}, &caller))
        answer(&caller, -EAGAIN);
}
