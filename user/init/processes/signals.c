#include "init/processes/signals.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/pidfd.h>

#include "base/cleanup.h"
#include "base/lineage.h"
#include "init/processes/members.h"
#include "init/processes/outsiders.h"

enum {
    EVERY_GROUP = -1,
    /* From Linux 6.9: PIDFD_THREAD and PIDFD_SIGNAL_PROCESS_GROUP. */
    OPEN_THREAD = O_EXCL,
    SEND_TO_GROUP = 1 << 2,
};

static bool is_signal(int number)
{
    return number >= 0 && number < NSIG;
}

/* Signal 0 only asks whether a process exists, which is not logged. */
static long refuse(const struct caller *caller, pid_t task, int number)
{
    pid_t group = getpgid(task);
    if (group < 0)
        return -ESRCH;
    if (!is_signal(number))
        return -EINVAL;
    if (!number)
        return caller_mode(caller)->audit ? CALLER_CONTINUE : -EPERM;
    /* A signal to the command's own process group also meets the launcher, which is routine. */
    return outsiders_refuse(caller, OP_SIGNAL, task, group == getpgid(caller->thread));
}

static long check(const struct caller *caller, pid_t task, int number)
{
    if (task <= 0 || task == caller->thread || members_include(task))
        return CALLER_CONTINUE;
    return refuse(caller, task, number);
}

/* The descriptor is opened before the check, so that the id cannot pass to another process. */
static long send_to_member(pid_t task, int number, siginfo_t *info, unsigned flags)
{
    AUTO_CLOSE int process = pidfd_open(task, 0);
    if (process < 0 && errno != ESRCH)
        process = pidfd_open(task, OPEN_THREAD);
    if (process < 0 || !members_include(task))
        return -ESRCH;
    return pidfd_send_signal(process, number, info, flags) < 0 ? -errno : 0;
}

/*
 * Logs the outsiders in a group. Unless the kernel may be left to it, init then signals the members
 * one by one. A group that was made outside the pid namespace has the id 0.
 */
static long signal_each(const struct caller *caller, pid_t group, int number)
{
    if (!is_signal(number))
        return -EINVAL;
    bool is_left_to_kernel = signals_are_scoped(caller) || caller_mode(caller)->audit;
    pid_t own = caller_process(caller);
    AUTO(pid_list_free) pid_list all = lineage_list_processes();
    AUTO(pid_list_free) pid_list members = {0};
    long result = -ESRCH;
    VECTOR_FOR_EACH (pid, &all) {
        if (*pid == getpid() ||
            (group == EVERY_GROUP ? *pid == 1 || *pid == own : getpgid(*pid) != group))
            continue;
        if (members_include(*pid))
            *VECTOR_PUSH(&members) = *pid;
        else if (refuse(caller, *pid, number) == -EPERM)
            result = group == EVERY_GROUP ? 0 : -EPERM;
    }
    if (is_left_to_kernel)
        return CALLER_CONTINUE;
    VECTOR_FOR_EACH (pid, &members)
        if (send_to_member(*pid, number, NULL, 0) == 0)
            result = 0;
    return result;
}

/* For a group whose id was not in a register, so that the task may since have changed it. */
static long signal_group(const struct caller *caller, pid_t group, int number)
{
    if (!members_include(group))
        return signal_each(caller, group, number);
    if (signals_are_scoped(caller) || caller_mode(caller)->audit)
        return CALLER_CONTINUE;
    return killpg(group, number) < 0 ? -errno : 0;
}

long signals_kill(struct caller *caller)
{
    pid_t target = caller_int(caller, 0);
    int number = caller_int(caller, 1);
    if (target > 0)
        return check(caller, target, number);
    if (target == 0) {
        pid_t group = getpgid(caller->thread);
        return group < 0 ? -ESRCH : signal_group(caller, group, number);
    }
    if (target == -1)
        return signal_each(caller, EVERY_GROUP, number);
    /* A member cannot move an outside process into the group that it leads. */
    if (target == INT_MIN || members_include(-target))
        return CALLER_CONTINUE;
    return signal_each(caller, -target, number);
}

long signals_send_to_task(struct caller *caller)
{
    return check(caller, caller_int(caller, 0), caller_int(caller, 1));
}

long signals_send_to_thread(struct caller *caller)
{
    pid_t process = caller_int(caller, 0);
    /* Runtimes signal their own threads all the time, and this test needs no read of /proc. */
    if (tgkill(process, caller->thread, 0) == 0)
        return CALLER_CONTINUE;
    return check(caller, process, caller_int(caller, 2));
}

long signals_send_by_fd(struct caller *caller)
{
    pid_t task = outsiders_find_by_fd(caller, caller_int(caller, 0));
    int number = caller_int(caller, 1);
    unsigned flags = (unsigned)caller_int(caller, 3);
    if (task > 0 && (flags & SEND_TO_GROUP))
        return signal_group(caller, task, number);
    long result = check(caller, task, number);
    if (result != CALLER_CONTINUE || signals_are_scoped(caller) || caller_mode(caller)->audit)
        return result;
    /* Another thread could replace the descriptor, so init sends the signal. */
    if (task <= 0)
        return task ? -ESRCH : -EBADF;
    siginfo_t info;
    uint64_t address = caller_argument(caller, 2);
    if (address && (result = caller_read(caller, address, &info, sizeof(info))) < 0)
        return result;
    return send_to_member(task, number, address ? &info : NULL, flags);
}
