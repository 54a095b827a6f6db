#include "base/lineage.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/cleanup.h"

enum {
    /* Fields of /proc/PID/stat, counted from the one after the name. */
    PARENT_FIELD = 2,
    START_FIELD = 20,
    PAUSE_MICROSECONDS = 500,
    /* So many of the latest ids are tried, each time that so many listed ones have been. */
    NEWEST_COUNT = 8,
    NEWEST_INTERVAL = 32,
};

bool lineage_read(pid_t task, struct lineage *out)
{
    char text[1024];
    (void)snprintf(text, sizeof(text), "/proc/%d/stat", task);
    AUTO_CLOSE int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);
    /* The task chooses its name, which may hold spaces and brackets. */
    const char *field = length > 0 ? memrchr(text, ')', (size_t)length) : NULL;
    if (!field)
        return false;
    text[length] = '\0';
    for (int number = 1; number <= START_FIELD; number++) {
        if (!(field = strchr(field + 1, ' ')))
            return false;
        if (number == PARENT_FIELD)
            out->parent = (pid_t)strtol(field, NULL, 10);
    }
    out->start_ticks = strtoull(field, NULL, 10);
    return true;
}

pid_t lineage_find_below(pid_t ancestor, pid_t task)
{
    struct lineage current;
    if (!lineage_read(task, &current))
        return 0;
    for (pid_t at = task; current.parent > 0;) {
        pid_t parent = current.parent;
        struct lineage above;
        if (parent == ancestor)
            return at;
        /* A younger process has only taken over the id of a parent that has ended. */
        if (lineage_read(parent, &above) && above.start_ticks <= current.start_ticks) {
            at = parent;
            current = above;
        } else if (lineage_read(at, &current)) {
            if (current.parent == parent)
                return 0;
        } else if (!lineage_read(at = task, &current)) {
            return 0;
        }
    }
    return 0;
}

pid_t lineage_find_child(pid_t task)
{
    return lineage_find_below(getpid(), task);
}

pid_list lineage_list_processes(void)
{
    pid_list list = {0};
    AUTO_CLOSEDIR DIR *directory = opendir("/proc");
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            *VECTOR_PUSH(&list) = pid;
    }
    return list;
}

void pid_list_free(pid_list *list)
{
    free(list->items);
    *list = (pid_list){0};
}

static bool is_ended_child(pid_t pid)
{
    siginfo_t state = {0};
    return waitid(P_PID, (id_t)pid, &state, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
           state.si_pid;
}

/* Adds it to `children` if it is a chosen child. */
static void kill_if_chosen(pid_t pid, lineage_child_test *is_chosen, pid_list *children)
{
    /* Without a read of /proc, or tasks could make zombies faster than they are passed over. */
    if (is_ended_child(pid)) {
        if (is_chosen(pid, true))
            *VECTOR_PUSH(children) = pid;
        return;
    }
    /* Opened before the check, so that the signal cannot reach a later holder of the id. */
    AUTO_CLOSE int process = pidfd_open(pid, 0);
    /* There is no such process, or it is a thread. */
    if (process < 0 && (errno == ESRCH || errno == EINVAL || errno == ENOENT))
        return;
    pid_t child = lineage_find_child(pid);
    if (!child || !is_chosen(child, false))
        return;
    if (child == pid) {
        (void)kill(pid, SIGKILL);
        *VECTOR_PUSH(children) = pid;
    } else {
        (void)pidfd_send_signal(process, SIGKILL, NULL, 0);
    }
}

/* A process that forks and exits in a loop is gone by the time a listing of /proc is complete. */
static void kill_newest(lineage_child_test *is_chosen, pid_list *children)
{
    char text[128] = {0};
    AUTO_CLOSE int fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    const char *field = read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ' ') : NULL;
    pid_t newest = field ? (pid_t)strtol(field, NULL, 10) : 0;
    for (pid_t pid = newest; pid > 0 && pid > newest - NEWEST_COUNT; pid--)
        kill_if_chosen(pid, is_chosen, children);
}

static void kill_once(lineage_child_test *is_chosen, pid_list *children)
{
    AUTO(pid_list_free) pid_list all = lineage_list_processes();
    for (size_t i = all.count; i--;) {
        kill_if_chosen(all.items[i], is_chosen, children);
        if (i % NEWEST_INTERVAL == 0)
            kill_newest(is_chosen, children);
    }
}

void lineage_kill(lineage_child_test *is_chosen)
{
    /* Any descendant that lives has an ancestor among the children, if only an unreaped one. */
    for (siginfo_t any; waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;) {
        AUTO(pid_list_free) pid_list children = {0};
        /* Zombies count against a limit on tasks, so survivors of the first pass cannot refill. */
        kill_once(is_chosen, &children);
        kill_once(is_chosen, &children);
        if (!children.count)
            return;
        bool has_reaped = false;
        VECTOR_FOR_EACH (child, &children)
            has_reaped |= waitpid(*child, NULL, WNOHANG | __WALL) > 0;
        if (!has_reaped)
            (void)usleep(PAUSE_MICROSECONDS);
    }
}

size_t lineage_kill_below(pid_t ancestor)
{
    AUTO(pid_list_free) pid_list all = lineage_list_processes();
    size_t count = 0;
    for (size_t i = all.count; i--;) {
        AUTO_CLOSE int process = pidfd_open(all.items[i], 0);
        if (lineage_find_below(ancestor, all.items[i]))
            count += pidfd_send_signal(process, SIGKILL, NULL, 0) == 0;
    }
    return count;
}
