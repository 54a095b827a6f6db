#include "daemon/log_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

int log_file_open(const char *path, struct log_file *out, struct error *error)
{
    *out = (struct log_file){.fd = -1};
    if (!path)
        return 0;
    AUTO_FREE char *directory = path_parent(path);
    AUTO_CLOSE int made = tree_make(AT_FDCWD, directory, 0750);
    /* Another user may have put a symlink or a FIFO there, to redirect or block root's open(2). */
    int guards = text_starts_with(path, "/dev/std") ? 0 : O_NOFOLLOW | O_NONBLOCK;
    out->fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | guards, 0640);
    return out->fd < 0 ? error_errno(error, "cannot open the log %s", path) : 0;
}

void log_file_close(struct log_file *log)
{
    close_fd(&log->fd);
}

bool log_file_rotate(const struct log_file *log, const char *path, uint64_t max_bytes,
                     unsigned keep)
{
    struct stat held;
    struct stat named;
    if (path && log->fd < 0)
        return true;
    if (!path || fstat(log->fd, &held) < 0 || !S_ISREG(held.st_mode) ||
        text_starts_with(path, "/dev/std"))
        return false;
    /* Another program has rotated it. */
    if (stat(path, &named) < 0 || named.st_ino != held.st_ino || named.st_dev != held.st_dev)
        return true;
    if (!max_bytes || (uint64_t)held.st_size < max_bytes)
        return false;
    for (unsigned age = keep; age; age--) {
        AUTO_FREE char *older = xasprintf("%s.%u", path, age);
        AUTO_FREE char *newer = age == 1 ? xstrdup(path) : xasprintf("%s.%u", path, age - 1);
        if (rename(newer, older) < 0 && age == 1)
            return false;
    }
    return true;
}
