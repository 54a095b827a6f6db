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

/* Init is a process of its own, with one listener. */
static struct {
    const struct landlock *sandbox;
    int listener;
    atomic_int idle_threads;
} pool;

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
    const struct call_rule *rule = filter_find_rule(pool.sandbox, &caller->call.data);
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
    default:
        return refuse(caller, rule);
    }
}

static bool receive(struct caller *caller)
{
    *caller = (struct caller){.sandbox = pool.sandbox, .listener = pool.listener, .pidfd = -1};
    return ioctl(pool.listener, SECCOMP_IOCTL_NOTIF_RECV, &caller->call) == 0;
}

static void answer(struct caller *caller, long result)
{
    struct seccomp_notif_resp response = {.id = caller->call.id,
                                          .val = result < 0 ? 0 : result,
                                          .error = result < 0 ? (int)result : 0};
    (void)TEMP_FAILURE_RETRY(ioctl(pool.listener, SECCOMP_IOCTL_NOTIF_SEND, &response));
    close_fd(&caller->pidfd);
}

static bool has_no_users(void)
{
    struct pollfd state = {.fd = pool.listener};
    return poll(&state, 1, 0) > 0 && (state.revents & POLLHUP);
}

static void *serve(void *unused);

bool broker_add_thread(void)
{
    pthread_t thread;
    if (pool.idle_threads > 0)
        return true;
    pool.idle_threads++;
    if (pthread_create(&thread, NULL, serve, NULL) == 0)
        return pthread_detach(thread) == 0;
    pool.idle_threads--;
    return false;
}

static void *serve(void *unused)
{
    /* Each thread takes on its callers' directories and umasks. */
    if (capabilities_make_effective(BROKER_CAPABILITIES) < 0 || unshare(CLONE_FS) < 0)
        _exit(EXIT_REFUSED);
    for (;;) {
        struct caller caller;
        if (!receive(&caller)) {
            if (has_no_users())
                return unused;
            continue;
        }
        pool.idle_threads--;
        answer(&caller, perform(&caller));
        for (int idle = pool.idle_threads;;) {
            if (idle >= MAX_IDLE_THREADS)
                return unused;
            if (atomic_compare_exchange_weak(&pool.idle_threads, &idle, idle + 1))
                break;
        }
    }
}

bool broker_start(const struct landlock *sandbox, int listener)
{
    pool.sandbox = sandbox;
    pool.listener = listener;
    return broker_add_thread();
}

bool broker_serve(const struct landlock *sandbox, int listener)
{
    if (broker_start(sandbox, listener))
        return true;
    /* The sandbox has all the tasks that it may have. This thread must never wait for one. */
    struct caller caller;
    if (receive(&caller))
        answer(&caller, -EAGAIN);
    return false;
}
