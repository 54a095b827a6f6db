#include "init/watch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/tree.h"
#include "init/view.h"

static void add_directory(watch_list *watches, const char *path, size_t length)
{
    AUTO_FREE char *directory = xstrndup(path, length);
    if (!watches->count || !path_covers(directory, watches->items[watches->count - 1].path))
        *VECTOR_PUSH(watches) = (struct watch){.path = TAKE_PTR(directory), .fd = -1};
}

void watch_add_way_to(watch_list *watches, const char *path, bool with_entries)
{
    if (path_covers("/proc", path) || path_covers("/sys", path))
        return;
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        add_directory(watches, path, (size_t)(slash - path));
    if (with_entries)
        add_directory(watches, path, strlen(path));
}

static bool refresh(struct watch *watch)
{
    struct stat status;
    if (watch->fd >= 0 && lstat(watch->path, &status) == 0 && status.st_dev == watch->device &&
        status.st_ino == watch->inode)
        return true;
    close_fd(&watch->fd);
    AUTO_CLOSE int fd = tree_open(AT_FDCWD, watch->path, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0)
        return view_is_out_of_reach(errno);
    if (fstat(fd, &status) < 0 || fcntl(fd, F_NOTIFY, DN_CREATE | DN_DELETE | DN_MULTISHOT) < 0)
        return false;
    *watch = (struct watch){watch->path, take_fd(&fd), status.st_dev, status.st_ino};
    return true;
}

bool watch_refresh(watch_list *watches)
{
    bool has_all = true;
    VECTOR_FOR_EACH (watch, watches)
        has_all &= refresh(watch);
    return has_all;
}
