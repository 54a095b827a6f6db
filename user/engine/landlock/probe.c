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

/* In a child, because what is tried cannot be undone, and a filter may kill for a refused call. */
static int try_in_child(bool wants_namespaces, child_function *run, void *context,
                        struct error *error)
{
    int status = 0;
    pid_t child = namespaces_spawn(wants_namespaces, run, context, error);
    if (child < 0)
        return child;
    (void)waitpid(child, &status, 0);
    return WIFSIGNALED(status) ? error_set(error, EPERM, "a seccomp filter kills for trying") : 0;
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
                         "another seccomp listener is in place, such as that "
                         "of WSL2's mirrored networking");
    return error_errno(error, "a seccomp listener is refused");
}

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
    (void)try_in_child(false, try_calls, support, &support->why_no_broker);
}

/* An outer broker would open files past any inner ruleset, so it answers as if Landlock were off.
 */
static int explain_inactive(struct error *error)
{
    struct landlock_support support = {0};
    if (try_in_child(false, try_calls, &support, error) == -EBUSY)
        return error_set(error, EOPNOTSUPP,
                         "Landlock is turned off under another seccomp listener, as it is inside a "
                         "sandbox of the landlock engine; give the rules to the outer sandbox");
    return error_set(error, EOPNOTSUPP,
                     "Landlock is inactive; add landlock to the kernel's lsm= list");
}

static int find_abi(struct error *error)
{
    int abi = (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (abi >= ABI_MOVES)
        return abi;
    if (abi >= 0)
        return error_set(error, EOPNOTSUPP,
                         "this kernel's Landlock is too old; Linux 6.1 or later is needed");
    if (errno == EOPNOTSUPP)
        return explain_inactive(error);
    if (errno == ENOSYS)
        return error_set(error, ENOSYS, "this kernel was built without Landlock");
    return error_errno(error, "Landlock is refused");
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
    (void)try_in_child(true, try_mounts, &out->has_namespaces, &out->why_no_namespaces);
    return 0;
}
