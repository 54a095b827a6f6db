#include "helper/admit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/pidfd.h>

#include "base/alloc.h"
#include "base/file.h"

/* A number after a label in a file of /proc, or -1. */
static long read_field(const char *path, const char *label)
{
    AUTO_BUFFER struct buffer text = {0};
    (void)file_read_at(AT_FDCWD, path, 1 << 20, &text);
    const char *found = strstr(buffer_text(&text), label);
    return found ? strtol(found + strlen(label), NULL, 10) : -1;
}

/*
 * The caller writes the plan, so the plan must never bind a setuid program such as sudo, and each
 * thread has its own no_new_privs. Limits alone are no more than setrlimit(2) lets a user impose.
 */
static bool is_callers_unprivileged_child(const struct ucred *peer, long pid, bool gets_plan)
{
    AUTO_FREE char *path = xasprintf("/proc/%ld/status", pid);
    AUTO_FREE char *ids =
        xasprintf("\nUid:\t%u\t%u\t%u\t%u\nGid:\t%u\t%u\t%u\t%u\n", peer->uid, peer->uid, peer->uid,
                  peer->uid, peer->gid, peer->gid, peer->gid, peer->gid);
    /* The ids are read last, since no_new_privs is what keeps them from changing afterwards. */
    AUTO_BUFFER struct buffer status = {0};
    return read_field(path, "\nNoNewPrivs:") == 1 &&
           (!gets_plan || read_field(path, "\nThreads:") == 1) &&
           read_field(path, "\nPPid:") == peer->pid &&
           file_read_at(AT_FDCWD, path, 1 << 20, &status) == 0 && strstr(buffer_text(&status), ids);
}

pid_t admit_check(int process, const struct ucred *caller,
                  const struct caller_cgroup *caller_cgroup, bool gets_plan, struct error *error)
{
    AUTO_FREE char *information = xasprintf("/proc/self/fdinfo/%d", process);
    long pid = read_field(information, "\nPid:");
    if (pid <= 0 || !is_callers_unprivileged_child(caller, pid, gets_plan))
        return error_set(error, EPERM,
                         "the command's process is not the caller's child, with the caller's ids "
                         "and no way to gain others");
    if (!caller_cgroup_holds(caller_cgroup, (pid_t)pid))
        return error_set(error, EPERM, "the command's process is not where its caller was");
    return (pid_t)pid;
}

int admit_move(int process, pid_t pid, int cgroup, struct error *error)
{
    AUTO_FREE char *number = xasprintf("%d", pid);
    int result = file_write_at(cgroup, "cgroup.procs", number);
    if (result < 0 || pidfd_send_signal(process, 0, NULL, 0) < 0)
        return error_set(error, ESRCH, "cannot move the command into its cgroup: %s",
                         strerror(result < 0 ? -result : errno));
    return 0;
}
