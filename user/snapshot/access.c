#include "snapshot/access.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "base/tree.h"

static char *link_of(int fd)
{
    return xasprintf("/proc/self/fd/%d", fd);
}

int access_set_mode(int fd, mode_t mode)
{
    AUTO_FREE char *link = link_of(fd);
    return chmod(link, mode & ALLPERMS) < 0 ? -errno : 0;
}

int access_open_directory(int parent, const char *name, mode_t needed, struct opened_directory *out)
{
    *out = (struct opened_directory){
        .fd = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
    struct stat status;
    if (out->fd < 0 || fstat(out->fd, &status) < 0)
        return -errno;
    out->mode = status.st_mode;
    if ((status.st_mode & needed) != needed && status.st_uid == geteuid())
        out->is_widened = access_set_mode(out->fd, status.st_mode | needed) == 0;
    return 0;
}

void access_close(struct opened_directory *directory)
{
    if (directory->is_widened)
        (void)access_set_mode(directory->fd, directory->mode);
    directory->is_widened = false;
    close_fd(&directory->fd);
}

static int open_unreadable(int parent, const char *name)
{
    AUTO_CLOSE int found = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fstat(found, &status) < 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
        access_set_mode(found, status.st_mode | S_IRUSR) < 0)
        return -EACCES;
    AUTO_FREE char *link = link_of(found);
    int fd = open(link, O_RDONLY | O_CLOEXEC);
    (void)access_set_mode(found, status.st_mode);
    return fd < 0 ? -EACCES : fd;
}

int access_open_file(int parent, const char *name, struct stat *status)
{
    AUTO_CLOSE int fd =
        openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 && (fd = errno == EACCES ? open_unreadable(parent, name) : -errno) < 0)
        return fd;
    if (fstat(fd, status) < 0)
        return -errno;
    return S_ISREG(status->st_mode) ? take_fd(&fd) : -EINVAL;
}

int access_open_above(const char *path, const char **name)
{
    AUTO_FREE char *above = path_parent(path);
    *name = path_name(path);
    int fd = tree_open(AT_FDCWD, above, O_PATH | O_DIRECTORY, 0);
    return fd < 0 ? -errno : fd;
}
