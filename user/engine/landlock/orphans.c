#include "engine/landlock/orphans.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/lineage.h"

enum {
    MAX_STATUS_BYTES = 1 << 20
};

struct spared_child {
    pid_t pid;
    uint64_t start_ticks; /* tells it from a task that gets its id later */
};

static VECTOR(struct spared_child) spared;
static bool is_subreaper;
static uint64_t adoption_ticks;

int orphans_adopt(void)
{
    struct timespec now;
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || clock_gettime(CLOCK_BOOTTIME, &now) < 0)
        return -errno;
    long rate = sysconf(_SC_CLK_TCK);
    adoption_ticks = (uint64_t)(now.tv_sec * rate + now.tv_nsec * rate / 1000000000);
    is_subreaper = true;
    return 0;
}

void orphans_spare(pid_t child)
{
    struct lineage lineage;
    if (lineage_read(child, &lineage))
        *VECTOR_PUSH(&spared) = (struct spared_child){child, lineage.start_ticks};
}

/* The latest with this id. */
static const struct spared_child *find_spared(pid_t pid)
{
    for (size_t i = spared.count; i--;)
        if (spared.items[i].pid == pid)
            return &spared.items[i];
    return NULL;
}

static long count_filters(pid_t process)
{
    static const char label[] = "\nSeccomp_filters:";
    AUTO_FREE char *path = xasprintf("/proc/%d/status", process);
    AUTO_BUFFER struct buffer status = {0};
    (void)file_read_at(AT_FDCWD, path, MAX_STATUS_BYTES, &status);
    const char *line = strstr(buffer_text(&status), label);
    return line ? strtol(line + strlen(label), NULL, 10) : 0;
}

/*
 * A subreaper also inherits the orphans of its other children, such as an agent that a credential's
 * command started. A task differs from those by its seccomp filter, which it cannot shed.
 */
static bool is_task(pid_t child, bool has_ended)
{
    /* To reap one of those does no harm. */
    if (has_ended)
        return !find_spared(child);
    struct lineage lineage;
    if (!lineage_read(child, &lineage) || lineage.start_ticks < adoption_ticks)
        return false;
    const struct spared_child *other = find_spared(child);
    if (other && other->start_ticks == lineage.start_ticks)
        return false;
    return count_filters(child) > count_filters(getpid());
}

void orphans_kill(void)
{
    if (is_subreaper)
        lineage_kill(is_task);
}
