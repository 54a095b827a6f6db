#include "engine/privileged/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/tree.h"

enum {
    CPU_PERIOD_US = 100000,
    MIN_CPU_QUOTA_US = 1000,
    /* A task in uninterruptible sleep may never die, so a later run clears its sandbox away. */
    KILL_WAIT_MS = 100,
    KILL_WAITS = 300,
};

int cgroup_make(int parent, const char *name, struct error *error)
{
    if (mkdirat(parent, name, 0755) < 0)
        return error_errno(error, "cannot make the sandbox's cgroup");
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* Runtimes read their own limits there, whatever the caller's umask. */
    if (fd < 0 || fchmod(fd, 0755) < 0)
        return error_errno(error, "cannot open the sandbox's cgroup");
    return fd;
}

static int set_limit(int parent, int cgroup, enum cgroup_limit kind, const char *value,
                     struct error *error)
{
    const char *controller = cgroup_controller(kind);
    AUTO_FREE char *file = xasprintf("%s.max", controller);
    AUTO_FREE char *enable = xasprintf("+%s", controller);
    if (faccessat(cgroup, file, F_OK, 0) < 0) {
        (void)file_write_at(parent, "../cgroup.subtree_control", enable);
        if (file_write_at(parent, "cgroup.subtree_control", enable) < 0)
            return error_set(error, EOPNOTSUPP,
                             "the %s limit cannot be enforced: cgroup2's %s controller is not "
                             "available here",
                             cgroup_limit_name(kind), controller);
    }
    int result = file_write_at(cgroup, file, value);
    return result < 0 ? error_set(error, -result, "cannot set %s to %s: %s", file, value,
                                  strerror(-result))
                      : 0;
}

const char *cgroup_controller(enum cgroup_limit kind)
{
    static const char *const controllers[] = {
        [LIMIT_MEMORY] = "memory", [LIMIT_PIDS] = "pids", [LIMIT_MILLICPUS] = "cpu"};
    return controllers[kind];
}

const char *cgroup_limit_name(enum cgroup_limit kind)
{
    return kind == LIMIT_MILLICPUS ? "cpus" : cgroup_controller(kind);
}

int cgroup_limit(int parent, int cgroup, enum cgroup_limit kind, uint64_t value,
                 struct error *error)
{
    /* A share too small for the usual period needs a longer one. */
    uint64_t period = value * CPU_PERIOD_US / 1000 < MIN_CPU_QUOTA_US ? 1000000 : CPU_PERIOD_US;
    AUTO_FREE char *text = kind == LIMIT_MILLICPUS
                               ? xasprintf("%" PRIu64 " %" PRIu64, value * period / 1000, period)
                               : xasprintf("%" PRIu64, value);
    int result = set_limit(parent, cgroup, kind, text, error);
    /* The file is absent where the kernel does not count swap. */
    if (result == 0 && kind == LIMIT_MEMORY)
        (void)file_write_at(cgroup, "memory.swap.max", "0");
    return result;
}

static uint64_t find_counter(const char *text, const char *counter)
{
    AUTO_FREE char *lines = xasprintf("\n%s", text);
    AUTO_FREE char *label = xasprintf("\n%s ", counter);
    const char *found = strstr(lines, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

uint64_t cgroup_count(int cgroup, const char *file, const char *counter)
{
    AUTO_BUFFER struct buffer text = {0};
    (void)file_read_at(cgroup, file, 4096, &text);
    return find_counter(buffer_text(&text), counter);
}

struct limit_counts cgroup_count_limits(int cgroup)
{
    return (struct limit_counts){.memory_kills = cgroup_count(cgroup, "memory.events", "oom_kill"),
                                 .refused_forks = cgroup_count(cgroup, "pids.events", "max")};
}

int cgroup_kill(int cgroup)
{
    AUTO_CLOSE int events = openat(cgroup, "cgroup.events", O_RDONLY | O_CLOEXEC);
    for (int waits = 0; waits < KILL_WAITS; waits++) {
        /* Written on each round: on some kernels a task forked during the kill survives it. */
        (void)file_write_at(cgroup, "cgroup.kill", "1");
        char text[128] = "";
        if (events < 0 || pread(events, text, sizeof(text) - 1, 0) < 0)
            return faccessat(cgroup, "cgroup.events", F_OK, 0) < 0 && errno == ENOENT ? 0 : -EIO;
        if (strstr(text, "populated 0"))
            return 0;
        (void)poll(&(struct pollfd){.fd = events, .events = POLLPRI}, 1, KILL_WAIT_MS);
    }
    return -EBUSY;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as sandboxes nest
int cgroup_destroy(int parent, const char *name)
{
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT || errno == ENOTDIR)
        return 0;
    AUTO_CLOSE int cgroup = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cgroup < 0)
        return errno == ENOENT ? 0 : -errno;
    (void)cgroup_kill(cgroup);
    AUTO(string_list_free) string_list children = {0};
    (void)tree_list(cgroup, ".", &children);
    VECTOR_FOR_EACH (child, &children)
        (void)cgroup_destroy(cgroup, *child);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT ? 0 : -errno;
}
