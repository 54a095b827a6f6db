/*
 * A sandbox's tasks may act on each other, and on no one else. In a pid namespace they can name
 * only each other, init and the process group that they start in, so few calls need the broker.
 */
#include <fcntl.h>
#include <linux/ioprio.h>
#include <linux/sockios.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#include "base/cleanup.h"
#include "base/lineage.h"
#include "init/processes/dumps.h"
#include "init/processes/members.h"
#include "init/processes/outsiders.h"
#include "init/processes/refusal.h"
#include "init/processes/sigio.h"
#include "init/processes/signals.h"

/* Landlock refuses these whatever the task changes meanwhile. They come here to be logged. */

static long inspect(struct caller *caller)
{
    return outsiders_check(caller, OP_PTRACE, caller_int(caller, 0));
}

static long attach(struct caller *caller)
{
    return outsiders_check(caller, OP_PTRACE, caller_int(caller, 1));
}

static long inspect_by_fd(struct caller *caller)
{
    return outsiders_check(caller, OP_PTRACE, outsiders_find_by_fd(caller, caller_int(caller, 0)));
}

/* Landlock would let init become the tracer, and the task would wait for it for ever. */
static long trace_me(struct caller *caller)
{
    struct lineage lineage;
    if (!lineage_read(caller->thread, &lineage))
        return -ESRCH;
    return outsiders_check(caller, OP_PTRACE, lineage.parent);
}

static long schedule(struct caller *caller)
{
    return outsiders_check(caller, OP_SYSTEM, caller_int(caller, 0));
}

/* setpriority(2) and ioprio_set(2), whose kinds of target differ by one. */
static long set_priority(struct caller *caller)
{
    _Static_assert(IOPRIO_WHO_PGRP - IOPRIO_WHO_PROCESS == PRIO_PGRP &&
                       IOPRIO_WHO_USER - IOPRIO_WHO_PROCESS == PRIO_USER,
                   "the kinds are in the same order");
    int number = caller->rule->number;
    long kind = (long)caller_int(caller, 0) - (number == SYS_ioprio_set ? IOPRIO_WHO_PROCESS : 0);
    pid_t who = caller_int(caller, 1);
    if (kind == PRIO_PROCESS)
        return outsiders_check(caller, OP_SYSTEM, who);
    /* Init is one of the user's processes. */
    if (kind == PRIO_USER)
        return outsiders_refuse(caller, OP_SYSTEM, getpid(), false);
    if (kind != PRIO_PGRP)
        return -EINVAL;
    pid_t group = who ? who : getpgid(caller->thread);
    if (group < 0)
        return -ESRCH;
    if (group == 0)
        return refusal_log(caller, &(struct refusal){.target = "process group"}, EPERM);
    if (!members_include(group))
        return outsiders_refuse(caller, OP_SYSTEM, group, false);
    /* Another thread could move the caller to an outside group, so init names this one. */
    return syscall(number, caller_int(caller, 0), group, caller_int(caller, 2)) < 0 ? -errno : 0;
}

#define SHARED_PIDS .when = WHEN_NO_NAMESPACES
#define OF_ANOTHER .tests = {ARG_IS_NOT(0, 0)}

static const struct call_rule rules[] = {
    CALL(kill, signals_kill, SHARED_PIDS),
    CALL(kill, signals_kill, .tests = {ARG_MASKED(0, ~1U, 0)}), /* its own group, or init */
    CALL(tkill, signals_send_to_task, SHARED_PIDS),
    CALL(rt_sigqueueinfo, signals_send_to_task, SHARED_PIDS),
    CALL(tgkill, signals_send_to_thread, SHARED_PIDS),
    CALL(rt_tgsigqueueinfo, signals_send_to_thread, SHARED_PIDS),
    CALL(pidfd_send_signal, signals_send_by_fd, SHARED_PIDS),

    CALL(fcntl, sigio_set_owner, SHARED_PIDS, .tests = {ARG_IS(1, F_SETOWN)}),
    CALL(fcntl, sigio_set_owner_from_memory, SHARED_PIDS, .tests = {ARG_IS(1, F_SETOWN_EX)}),
    CALL(ioctl, sigio_set_owner_from_memory, SHARED_PIDS, .tests = {ARG_IS(1, FIOSETOWN)}),
    CALL(ioctl, sigio_set_owner_from_memory, SHARED_PIDS, .tests = {ARG_IS(1, SIOCSPGRP)}),
    CALL(fcntl, sigio_set_signal, .tests = {ARG_IS(1, F_SETSIG)}),

    CALL(ptrace, trace_me, .tests = {ARG_IS(0, PTRACE_TRACEME)}),
    CALL(ptrace, attach, .tests = {ARG_IS(0, PTRACE_ATTACH)}),
    CALL(ptrace, attach, .tests = {ARG_IS(0, PTRACE_SEIZE)}),
    CALL(process_vm_readv, inspect, SHARED_PIDS),
    CALL(process_vm_writev, inspect, SHARED_PIDS),
    CALL(pidfd_getfd, inspect_by_fd, SHARED_PIDS),

    /* Even in a pid namespace, these could slow init down or starve it of descriptors. */
    CALL(sched_setaffinity, schedule, OF_ANOTHER),
    CALL(sched_setscheduler, schedule, OF_ANOTHER),
    CALL(sched_setparam, schedule, OF_ANOTHER),
    CALL(sched_setattr, schedule, OF_ANOTHER),
    CALL(setpriority, set_priority, .tests = {ARG_IS_NOT(1, 0)}),
    CALL(setpriority, set_priority, .error = EPERM, .tests = {ARG_IS_NOT(0, PRIO_PROCESS)}),
    CALL(ioprio_set, set_priority, .tests = {ARG_IS_NOT(1, 0)}),
    CALL(ioprio_set, set_priority, .error = EPERM, .tests = {ARG_IS_NOT(0, IOPRIO_WHO_PROCESS)}),
    CALL(prlimit64, dumps_set_limit, .error = EPERM, .tests = {ARG_IS_NOT(0, 0), ARG_IS_NOT(2, 0)}),

    CALL(prlimit64, dumps_set_limit, .error = EINVAL,
         .tests = {ARG_IS(1, RLIMIT_CORE), ARG_IS_NOT(2, 0)}),
    CALL(setrlimit, dumps_set_limit, .error = EINVAL, .tests = {ARG_IS(0, RLIMIT_CORE)}),
    CALL(prctl, dumps_stay_dumpable, .tests = {ARG_IS(0, PR_SET_DUMPABLE), ARG_IS(1, 0)}),
};

const struct call_table process_calls = {rules, ARRAY_SIZE(rules)};
