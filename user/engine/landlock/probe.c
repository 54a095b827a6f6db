#include "engine/landlock/probe.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"
#include "engine/landlock/abi.h"
#include "engine/landlock/mounts.h"
#include "engine/landlock/namespaces.h"

static int find_abi(struct error *error)
{
    int abi = (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (abi >= ABI_MOVES)
        return abi;
    if (abi >= 0)
        return error_set(error, EOPNOTSUPP,
                         "this kernel's Landlock is too old; Linux 6.1 or later is needed");
    if (errno == EOPNOTSUPP)
        return error_set(error, EOPNOTSUPP,
                         "Landlock is inactive; add landlock to the kernel's lsm= list");
    if (errno == ENOSYS)
        return error_set(error, ENOSYS, "this kernel was built without Landlock");
    return error_errno(error, "Landlock is refused");
}

static int try_listener(struct error *error)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                &(struct sock_fprog){1, &allow}) >= 0)
        return 0;
    if (errno == EBUSY)
        return error_set(error, EBUSY,
                         "another seccomp listener is in place, such as that of an outer bpfsbx "
                         "or of WSL2's mirrored networking");
    return error_errno(error, "a seccomp listener is refused");
}

/* In a child, because a filter is for good, and the one in place may kill for a refused call. */
static int try_calls(void *context, struct error *error)
{
    struct landlock_support *support = context;
    int result = try_listener(error);
    if (result < 0)
        return result;
    support->has_broker = true;
    int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
    support->can_copy_fds = self >= 0 && syscall(SYS_pidfd_getfd, self, self, 0) >= 0;
    return 0;
}

static void probe_broker(struct landlock_support *support)
{
    AUTO_BUFFER struct buffer scope = {0};
    if (file_read_at(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", 16, &scope) == 0 &&
        *buffer_text(&scope) > '1') {
        error_format(
            &support->why_no_broker,
            "kernel.yama.ptrace_scope is %c, which lets no process read its child's memory",
            *buffer_text(&scope));
        return;
    }
    /* Only a filter can hold a listener or refuse these calls, and trying them takes a child. */
    if (prctl(PR_GET_SECCOMP) == SECCOMP_MODE_DISABLED) {
        support->has_broker = support->can_copy_fds = true;
        return;
    }
    error_format(&support->why_no_broker,
                 "a seccomp filter kills for a call that the broker needs");
    pid_t child = namespaces_spawn(false, try_calls, support, &support->why_no_broker);
    if (child > 0)
        (void)waitpid(child, NULL, 0);
}

int landlock_probe_quickly(struct landlock_support *out, struct error *error)
{
    /* A start asks twice: to assess the policy, and to choose the mode. */
    static struct landlock_support known;
    if (known.abi <= 0 && (known.abi = find_abi(error)) > 0)
        probe_broker(&known);
    *out = known;
    return known.abi < 0 ? known.abi : 0;
}

static int try_mounts(void *context, struct error *error)
{
    AUTO_CLOSE int queues = -1;
    int result = mounts_make(NULL, NULL, &queues, error);
    *(bool *)context = result == 0;
    return result;
}

int landlock_probe(struct landlock_support *out, struct error *error)
{
    int result = landlock_probe_quickly(out, error);
    if (result < 0)
        return result;
    error_format(&out->why_no_namespaces, "a seccomp filter kills for making them");
    pid_t child = namespaces_spawn(true, try_mounts, &out->has_namespaces, &out->why_no_namespaces);
    if (child > 0)
        (void)waitpid(child, NULL, 0);
    return 0;
}
