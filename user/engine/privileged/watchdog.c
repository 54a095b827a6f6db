#include "engine/privileged/watchdog.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "engine/privileged/cgroup.h"

enum {
    STACK_BYTES = 16 << 10
};

/* This shares errno with the launcher, so while that lives it makes no call that can fail. */
static int watch(void *argument)
{
    const struct watchdog *watchdog = argument;
    /* So that `killall bpfsbx` spares it. */
    (void)prctl(PR_SET_NAME, "sbx-watchdog");
    struct pollfd owner = {.fd = watchdog->owner, .events = POLLIN};
    while (syscall(SYS_ppoll, &owner, 1, NULL, NULL, 0) <= 0)
        continue;
    return cgroup_kill(watchdog->cgroup) < 0;
}

int watchdog_start(struct watchdog *watchdog, int cgroup, struct error *error)
{
    AUTO_CLOSE int owner = pidfd_open(getpid(), 0);
    AUTO_FREE char *stack = xreallocarray(NULL, 1, STACK_BYTES);
    *watchdog = (struct watchdog){.owner = owner, .cgroup = cgroup};
    /* Sharing memory and descriptors makes this far cheaper than a fork. */
    pid_t pid =
        owner < 0 ? -1 : clone(watch, stack + STACK_BYTES, CLONE_VM | CLONE_FILES, watchdog);
    if (pid < 0)
        return error_errno(error, "cannot start the sandbox's watchdog");
    /* A signal to the launcher's whole job must not take it too. */
    (void)setpgid(pid, pid);
    watchdog->pid = pid;
    watchdog->stack = TAKE_PTR(stack);
    (void)take_fd(&owner);
    return 0;
}

void watchdog_stop(struct watchdog *watchdog)
{
    if (!watchdog->pid)
        return;
    (void)kill(watchdog->pid, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(watchdog->pid, NULL, (int)__WCLONE));
    close_fd(&watchdog->owner);
    free(watchdog->stack);
    *watchdog = (struct watchdog){0};
}
