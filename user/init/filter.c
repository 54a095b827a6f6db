#include "init/filter.h"

#include <sys/pidfd.h>

#include "base/cleanup.h"

/* Ends the EINTR that a signal causes before the broker has received the call. */
#define FLAG_RESTART_BEFORE_RECV (1U << 6)

static int load(const struct init *sandbox, unsigned flags)
{
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        flags | SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                        &filter_programs[sandbox->conditions]);
}

/*
 * If and only if init can copy descriptors, the filter sends sendmsg(2) to the broker, which has no
 * listener yet. Init then gets only the number, and answers once it has its copy.
 */
static int hand_over(const struct init *sandbox, int socket, int listener)
{
    if (!sandbox->options.mode.can_copy_fds)
        return message_send(socket, MESSAGE_REPLY, NULL, &listener, 1);
    int result = -ECONNRESET;
    if (write(socket, &listener, sizeof(listener)) < 0 || read(socket, &result, sizeof(result)) < 0)
        return -errno;
    return result;
}

int filter_take_listener(const struct init *sandbox, int socket, pid_t process)
{
    if (!sandbox->options.mode.can_copy_fds) {
        AUTO(message_free) struct message message = {0};
        bool has_come = message_receive(socket, &message) == 0 && message.fd_count == 1;
        return has_come ? take_fd(&message.fds[0]) : -1;
    }
    int number;
    if (read(socket, &number, sizeof(number)) != sizeof(number))
        return -1;
    AUTO_CLOSE int pidfd = pidfd_open(process, 0);
    int listener = pidfd < 0 ? -1 : pidfd_getfd(pidfd, number, 0);
    int result = listener < 0 ? -errno : 0;
    (void)send(socket, &result, sizeof(result), MSG_NOSIGNAL);
    return listener;
}

static int load_with_listener(const struct init *sandbox, int socket, struct error *error)
{
    /* Once the broker has begun a call, a signal must not make the task begin it again. */
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    AUTO_CLOSE int listener = load(sandbox, flags | FLAG_RESTART_BEFORE_RECV);
    if (listener < 0 && errno == EINVAL)
        listener = load(sandbox, flags);
    if (listener < 0)
        return error_errno(error, "cannot install the seccomp filter");
    errno = -hand_over(sandbox, socket, listener);
    return errno ? error_errno(error, "cannot pass the seccomp listener to the broker") : 0;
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
