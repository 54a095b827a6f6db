#include "init/files/terminals.h"

#include <fcntl.h>
#include <linux/major.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "init/files/descriptor.h"
#include "init/files/handlers.h"
#include "init/files/held.h"

#define CONTROLLING_TERMINAL makedev(TTYAUX_MAJOR, 0)
#define TERMINAL_MULTIPLEXER makedev(TTYAUX_MAJOR, 2)

enum {
    MAX_STAT_BYTES = 4096,
    FIELDS_BEFORE_TERMINAL = 5, /* in /proc/PID/stat, from the end of the name */
};

static dev_t controlling_terminal_of(const struct caller *caller)
{
    AUTO_CLOSE int fd = caller_open_entry(caller, "stat", O_RDONLY);
    AUTO_BUFFER struct buffer line = {0};
    (void)file_read_fd(fd, MAX_STAT_BYTES, &line);
    const char *field = strrchr(buffer_text(&line), ')');
    for (int i = 0; field && i < FIELDS_BEFORE_TERMINAL; i++)
        field = strchr(field + 1, ' ');
    return field ? (uint32_t)strtol(field, NULL, 10) : 0;
}

/* For a task that has left init's session. */
static int open_other_terminal(const struct caller *caller, int flags)
{
    dev_t terminal = controlling_terminal_of(caller);
    AUTO_FREE char *path = xasprintf("/dev/pts/%u", minor(terminal));
    AUTO_CLOSE int found = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fstat(found, &status) < 0 || status.st_rdev != terminal ||
        !(held_is_own_terminal(&status) || held_may_reopen(&status, true, true)))
        return -ENXIO;
    return descriptor_reopen(caller->sandbox, found, flags);
}

int terminals_open(const struct caller *caller, const struct lookup *device, int flags)
{
    dev_t number = device->status.st_rdev;
    if (number == CONTROLLING_TERMINAL &&
        (getsid(caller->thread) != getsid(0) || !controlling_terminal_of(caller)))
        return open_other_terminal(caller, flags);
    int fd = descriptor_reopen(caller->sandbox, device->object, flags);
    if (fd >= 0 && number == TERMINAL_MULTIPLEXER)
        held_note_terminal(fd);
    return fd;
}

/* Landlock judges TIOCGPTPEER as an open, and cannot tell the task's terminals from the user's. */
long handle_terminal_peer(struct caller *caller)
{
    int flags = caller_int(caller, 2);
    AUTO_CLOSE int master = caller_copy_fd(caller, caller_int(caller, 0));
    struct stat status;
    if (master < 0)
        return master;
    if (fstat(master, &status) < 0 || status.st_rdev != TERMINAL_MULTIPLEXER)
        return -ENOTTY;
    int peer = ioctl(master, TIOCGPTPEER, flags | O_NOCTTY | O_CLOEXEC);
    if (peer < 0)
        return -errno;
    held_note_terminal(master);
    return caller_return_fd(caller, peer, flags & O_CLOEXEC);
}
