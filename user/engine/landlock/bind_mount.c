#include "engine/landlock/bind_mount.h"

#include <fcntl.h>
#include <sys/mount.h>

#include "base/cleanup.h"

int bind_mount_attach(int mount, int target)
{
    return move_mount(mount, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int bind_mount(int directory, const char *path, int target, bool is_read_only)
{
    AUTO_CLOSE int copy = open_tree(directory, path,
                                    OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE |
                                        AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW);
    struct mount_attr change = {.attr_set = MOUNT_ATTR_RDONLY};
    if (copy < 0 || (is_read_only && mount_setattr(copy, "", AT_EMPTY_PATH | AT_RECURSIVE, &change,
                                                   sizeof(change)) < 0))
        return -1;
    return bind_mount_attach(copy, target);
}
