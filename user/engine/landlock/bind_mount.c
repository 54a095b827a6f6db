#include "engine/landlock/bind_mount.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/tree.h"

int bind_mount_open(int directory, const char *path)
{
    return tree_open(directory, path, O_PATH | O_NOFOLLOW, 0);
}

int bind_mount_copy(int directory, const char *path, uint64_t attributes)
{
    AUTO_CLOSE int copy = open_tree(directory, path,
                                    OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE |
                                        AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW);
    struct mount_attr change = {.attr_set = attributes};
    if (copy < 0 || (attributes && mount_setattr(copy, "", AT_EMPTY_PATH | AT_RECURSIVE, &change,
                                                 sizeof(change)) < 0))
        return -1;
    return take_fd(&copy);
}

int bind_mount_attach(int copy, int target)
{
    return move_mount(copy, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int bind_mount(int directory, const char *path, uint64_t attributes, int target)
{
    AUTO_CLOSE int copy = bind_mount_copy(directory, path, attributes);
    return copy < 0 ? -1 : bind_mount_attach(copy, target);
}

int bind_mount_device(int directory, const char *path, int target)
{
    AUTO_CLOSE int copy = bind_mount_copy(directory, path, 0);
    struct mount_attr change = {.attr_clr = MOUNT_ATTR_NODEV};
    if (copy < 0 || mount_setattr(copy, "", AT_EMPTY_PATH, &change, sizeof(change)) < 0)
        return -1;
    return bind_mount_attach(copy, target);
}

int bind_mount_describe(int fd, struct statx *status)
{
    return statx(fd, "", AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW,
                 STATX_TYPE | STATX_INO | STATX_NLINK | STATX_BTIME, status);
}
