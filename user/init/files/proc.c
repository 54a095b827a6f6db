#include "init/files/proc.h"

#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "init/processes/members.h"

enum proc_owner proc_owner_of(const struct init *sandbox, const char *path,
                              const struct stat *status, pid_t *pid)
{
    const char *below = path_below("/proc", path);
    struct stat root;
    if (!below || fstat(sandbox->proc, &root) < 0)
        return PROC_ELSEWHERE;
    if (!isdigit((unsigned char)*below))
        return PROC_OF_NO_PROCESS;
    if (root.st_dev != status->st_dev)
        return PROC_ELSEWHERE;
    pid_t task = (pid_t)strtol(below, NULL, 10);
    if (pid)
        *pid = task;
    if (members_include(task))
        return PROC_OF_MEMBER;
    if (tgkill(getpid(), task, 0) == 0)
        return PROC_OF_INIT;
    return getsid(task) < 0 && errno == ESRCH ? PROC_OF_ENDED : PROC_OF_OUTSIDER;
}

bool proc_is_public(enum proc_owner owner, const char *path, const struct stat *status)
{
    /* The kernel would show the broker all of its own, `maps` too. These are what ps reads. */
    static const char *const of_init[] = {"stat",   "statm",  "status",    "comm",   "cmdline",
                                          "cgroup", "mounts", "mountinfo", "limits", "sched"};
    const char *name = path_name(path);
    if (!(status->st_mode & S_IROTH))
        return false;
    /* Arguments often hold secrets. Landlock keeps the broker from the other private entries. */
    if (owner != PROC_OF_INIT)
        return strcmp(name, "cmdline") != 0;
    for (size_t i = 0; i < ARRAY_SIZE(of_init); i++)
        if (!strcmp(name, of_init[i]))
            return true;
    return S_ISDIR(status->st_mode) && strcmp(name, "fdinfo") != 0;
}
