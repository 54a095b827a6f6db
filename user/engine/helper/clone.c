#include "engine/helper/clone.h"

#include <errno.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
/*
 * The child becomes the command's user, who must not be able to trace it and so write to root's
 * memory. A launcher that has acted as that user is already as dumpable as the child will be.
 */
static bool can_lend_memory(void)
{
    return prctl(PR_GET_DUMPABLE) == 0;
}

/*
 * glibc has no clone3, and a child on its parent's stack cannot return from syscall(3): its next
 * call would overwrite the address that the parent returns to.
 */
static inline __attribute__((always_inline)) long call_clone3(struct clone_args *arguments)
{
    long result = SYS_clone3;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(arguments), "S"(sizeof(*arguments))
                     : "rcx", "r11", "memory");
    if (result < 0)
        errno = (int)-result;
    return result < 0 ? -1 : result;
}
#else
static bool can_lend_memory(void)
{
    return false;
}

static long call_clone3(struct clone_args *arguments)
{
    return syscall(SYS_clone3, arguments, sizeof(*arguments));
}
#endif

/*
 * CLONE_INTO_CGROUP avoids the RCU grace period that a write to cgroup.procs waits for. Not inline,
 * so that the child shares no frame that the parent still needs.
 */
__attribute__((noinline)) pid_t clone_into_cgroup(int cgroup, bool may_borrow, child_fn *run,
                                                  void *context)
{
    struct clone_args arguments = {
        .flags = CLONE_INTO_CGROUP | (may_borrow && can_lend_memory() ? CLONE_VM | CLONE_VFORK : 0),
        .exit_signal = SIGCHLD,
        .cgroup = (__u64)cgroup};
    long pid = call_clone3(&arguments);
    if (pid == 0)
        _exit(run(context));
    return (pid_t)pid;
}
