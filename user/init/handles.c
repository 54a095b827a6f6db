#include "init/handles.h"

#include <sys/pidfd.h>

#include "base/cleanup.h"

enum {
    CALLERS_KEPT = 8
};

struct handles {
    pid_t thread; /* 0 while the slot is empty, and the other fields then mean nothing */
    int status;
    int pidfd;
    bool has_tried_pidfd;
};

static __thread struct handles slots[CALLERS_KEPT];

static void empty(struct handles *slot)
{
    if (!slot->thread)
        return;
    close_fd(&slot->status);
    close_fd(&slot->pidfd);
    slot->thread = 0;
}

static struct handles *slot_of(const struct caller *caller)
{
    struct handles *slot = &slots[caller->thread % CALLERS_KEPT];
    if (!slot->thread || slot->thread != caller->thread) {
        empty(slot);
        *slot = (struct handles){.thread = caller->thread, .status = -1, .pidfd = -1};
    }
    return slot;
}

static bool read_start(int fd, char *out, size_t size)
{
    ssize_t length = fd < 0 ? -1 : pread(fd, out, size - 1, 0);
    out[length < 0 ? 0 : length] = '\0';
    return length > 0;
}

bool handles_read_status(const struct caller *caller, char *out, size_t size)
{
    struct handles *slot = slot_of(caller);
    if (read_start(slot->status, out, size))
        return true;
    close_fd(&slot->status);
    slot->status = caller_open_entry(caller, "status", O_RDONLY);
    return read_start(slot->status, out, size);
}

int handles_copy_fd(const struct caller *caller, int fd)
{
    if (!caller_mode(caller)->can_copy_fds)
        return -1;
    struct handles *slot = slot_of(caller);
    if (!slot->has_tried_pidfd && (slot->pidfd = pidfd_open(caller->thread, PIDFD_OF_THREAD)) < 0)
        slot->pidfd = pidfd_open(caller->thread, 0);
    slot->has_tried_pidfd = true;
    if (slot->pidfd < 0)
        return -1;
    int copy = pidfd_getfd(slot->pidfd, fd, 0);
    if (copy < 0 && errno == ESRCH)
        empty(slot);
    return copy;
}

void handles_close_all(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(slots); i++)
        empty(&slots[i]);
}
