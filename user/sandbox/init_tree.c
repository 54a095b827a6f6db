#include "sandbox/init_tree.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>

#include "base/file.h"
#include "base/lineage.h"
#include "base/text.h"

enum {
    MAX_ANCESTORS = 1 << 16,
    /* A task in uninterruptible sleep may never die. */
    KILL_PAUSE_US = 10000,
    KILL_ROUNDS = 3000,
};

/* The number in a column of a line, or -1. The kernel escapes a newline in the process's name. */
static long find_number(const char *status, const char *label, int column)
{
    char *rest = strstr(status, label);
    long number = -1;
    if (rest)
        rest += strlen(label);
    for (int i = 0; rest && i <= column; i++)
        number = strtol(rest, &rest, 10);
    return number;
}

bool process_status_read(pid_t pid, struct process_status *out)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/status", pid);
    AUTO_BUFFER struct buffer text = {0};
    if (file_read_at(AT_FDCWD, path, 1 << 20, &text) < 0)
        return false;
    const char *status = buffer_text(&text);
    *out = (struct process_status){
        .parent = (pid_t)find_number(status, "\nPPid:", 0),
        .uid = (uid_t)find_number(status, "\nUid:", 1),
        .is_init = text_starts_with(status, "Name:\tbpfsbx-init\n"),
        /* The state is the first thread's, which may end before the others. */
        .is_zombie = strstr(status, "\nState:\tZ") && find_number(status, "\nThreads:", 0) <= 1,
        .has_no_new_privs = find_number(status, "\nNoNewPrivs:", 0) != 0,
    };
    return out->parent >= 0;
}

/* The nearest init at or above a process, or `wanted` if that is not 0. 0 for none, -1 in doubt. */
static pid_t find_init(pid_t pid, pid_t wanted)
{
    for (int steps = 0; steps < MAX_ANCESTORS; steps++) {
        struct process_status process;
        if (!process_status_read(pid, &process))
            return -1;
        if (process.is_init && (!wanted || pid == wanted))
            return pid;
        /* Init has no_new_privs, and no descendant can lose it. */
        if (!process.has_no_new_privs || !process.parent)
            return 0;
        pid = process.parent;
    }
    return -1;
}

bool init_tree_holds(pid_t pid)
{
    return find_init(pid, 0) != 0;
}

/* Gives how many were still alive or in doubt, or -errno. */
static int kill_descendants(pid_t init, uid_t uid)
{
    AUTO(pid_list_free) pid_list all = lineage_list_processes();
    int count = 0;
    for (size_t i = 0; i < all.count; i++) {
        pid_t pid = all.items[i];
        /* Opened first, so that the signal cannot reach a later owner of the pid. */
        AUTO_CLOSE int handle = pid != init ? pidfd_open(pid, 0) : -1;
        struct process_status process;
        if (handle < 0 || !process_status_read(pid, &process) || process.is_zombie ||
            process.uid != uid)
            continue;
        pid_t found = find_init(pid, init);
        count += found != 0;
        if (found == init && pidfd_send_signal(handle, SIGKILL, NULL, 0) < 0 && errno != ESRCH)
            return -errno;
    }
    return count;
}

int init_tree_kill(pid_t init, uid_t uid)
{
    AUTO_CLOSE int handle = pidfd_open(init, 0);
    if (handle < 0)
        return errno == ESRCH ? 0 : -errno;
    struct process_status process;
    if (!process_status_read(init, &process) || !process.is_init || process.uid != uid)
        return 0;
    /* Init dies last, or its orphans would pass to a process outside. */
    (void)pidfd_send_signal(handle, SIGSTOP, NULL, 0);
    int left = kill_descendants(init, uid);
    for (int rounds = 0; left > 0 && rounds < KILL_ROUNDS; rounds++) {
        usleep(KILL_PAUSE_US);
        left = kill_descendants(init, uid);
    }
    if (pidfd_send_signal(handle, SIGKILL, NULL, 0) < 0 && errno != ESRCH)
        return -errno;
    return left > 0 ? -EBUSY : left;
}
