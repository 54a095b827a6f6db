#include "engine/limits/systemd.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "base/file.h"
#include "base/path.h"
#include "engine/privileged/pins.h"

/* Neither comes from the environment, which may lead into a workspace. */
#define BUSCTL "/usr/bin/busctl"
#define USER_BUS "/run/user/%u/bus"

enum {
    MOVE_PAUSE_US = 1000,
    MOVE_PAUSES = 10000,
};

char *systemd_find_manager(void)
{
    uid_t uid = geteuid();
    AUTO_FREE char *bus = xasprintf(USER_BUS, uid);
    if (access(bus, W_OK) < 0 || access(BUSCTL, X_OK) < 0)
        return NULL;
    return xasprintf("/user.slice/user-%u.slice/user@%u.service", uid, uid);
}

static int call_manager(char *const *arguments, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, "cannot make a pipe");
    AUTO_CLOSE int complaints = ends[0];
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&streams, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&streams, ends[1], STDERR_FILENO);
    AUTO_FREE char *bus = xasprintf("DBUS_SESSION_BUS_ADDRESS=unix:path=" USER_BUS, geteuid());
    pid_t pid = 0;
    int failure = posix_spawn(&pid, BUSCTL, &streams, NULL, arguments, (char *[]){bus, NULL});
    posix_spawn_file_actions_destroy(&streams);
    close_fd(&ends[1]);
    if (failure)
        return error_set(error, failure, "cannot run " BUSCTL ": %s", strerror(failure));
    AUTO_BUFFER struct buffer said = {0};
    (void)file_read_fd(complaints, 1024, &said);
    close_fd(&complaints);
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0)
        return 0;
    return error_set(error, EIO, "systemd gave no scope: %.*s",
                     (int)strcspn(buffer_text(&said), "\n"), buffer_text(&said));
}

char *systemd_start_scope(pid_t pid, struct error *error)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    AUTO_FREE char *unit = xasprintf("bpfsbx-%d-%ld.scope", pid, now.tv_nsec);
    AUTO_FREE char *number = xasprintf("%d", pid);
    /* clang-format off */
    char *arguments[] = {
        "busctl", "--user", "--timeout=10", "call", "org.freedesktop.systemd1",
        "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager", "StartTransientUnit",
        "ssa(sv)a(sa(sv))", unit, "fail",
        "3", "PIDs", "au", "1", number, "Delegate", "b", "true", "CollectMode", "s", "inactive-or-failed",
        "0", NULL};
    /* clang-format on */
    if (call_manager(arguments, error) < 0)
        return NULL;
    /* The call only queues a job. */
    for (int pauses = 0; pauses < MOVE_PAUSES; pauses++) {
        AUTO_FREE char *cgroup = cgroup_of_process(pid);
        if (cgroup && !strcmp(path_name(cgroup), unit))
            return TAKE_PTR(cgroup);
        usleep(MOVE_PAUSE_US);
    }
    error_format(error, "systemd did not start %s", unit);
    return NULL;
}
