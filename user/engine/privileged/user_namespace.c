#include "engine/privileged/user_namespace.h"

#include <fcntl.h>
#include <linux/securebits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/file.h"

/* unshare(2) makes the effective uid the owner. Keeping root's capabilities passes the sysctls. */
static void hold_namespace(int link, uid_t uid, gid_t gid)
{
    int code = 0;
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0 || setegid(gid) < 0 ||
        seteuid(uid) < 0 || unshare(CLONE_NEWUSER) < 0)
        code = errno;
    if (write(link, &code, sizeof(code)) > 0)
        (void)!read(link, &code, sizeof(code));
    _exit(0);
}

static int map_id(int process, const char *file, unsigned id)
{
    AUTO_FREE char *line = xasprintf("%u %u 1", id, id);
    return file_write_at(process, file, line);
}

static int take_namespace(pid_t holder, int link, uid_t uid, gid_t gid)
{
    int code = ECHILD;
    if (TEMP_FAILURE_RETRY(read(link, &code, sizeof(code))) != sizeof(code) || code)
        return error_code(code);
    AUTO_FREE char *path = xasprintf("/proc/%d", holder);
    AUTO_CLOSE int process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int result = process < 0 ? -errno : file_write_at(process, "setgroups", "deny");
    if (result == 0)
        result = map_id(process, "uid_map", uid);
    if (result == 0)
        result = map_id(process, "gid_map", gid);
    if (result < 0)
        return result;
    int fd = openat(process, "ns/user", O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int landlock_make_user_namespace(uid_t uid, gid_t gid, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket pair");
    AUTO_CLOSE int near = ends[0];
    AUTO_CLOSE int far = ends[1];
    pid_t holder = fork();
    if (holder < 0)
        return error_errno(error, "cannot start a process");
    if (holder == 0) {
        close_fd(&near);
        hold_namespace(far, uid, gid);
    }
    close_fd(&far);
    int fd = take_namespace(holder, near, uid, gid);
    /* The namespace's owner may have sent the child SIGSTOP, so it might never exit by itself. */
    (void)kill(holder, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(holder, NULL, 0));
    return fd < 0 ? error_set(error, -fd, "cannot make a user namespace: %s; run bpfsbx as root",
                              strerror(-fd))
                  : fd;
}
