#include "daemon/containers/place.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "engine/privileged/pins.h"

enum {
    MAX_THREAD_LIST_BYTES = 16 << 20
};

static int open_in_process(pid_t pid, const char *name, int flags)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, name);
    return open(path, flags | O_CLOEXEC);
}

/* All zeroes if the descriptor is -1. */
static struct statx identify(int fd)
{
    struct statx status = {0};
    if (fd >= 0)
        (void)statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status);
    return status;
}

static uint32_t mount_namespace_of(pid_t pid)
{
    AUTO_CLOSE int fd = open_in_process(pid, "ns/mnt", O_PATH);
    return (uint32_t)identify(fd).stx_ino;
}

static int open_cgroup(const char *path)
{
    struct error ignored;
    AUTO_CLOSE int tree = cgroup_tree_open(&ignored);
    return tree < 0 ? -1 : openat(tree, path + 1, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int place_open_cgroup_file(const struct container_place *place, const char *name)
{
    AUTO_CLOSE int cgroup = open_cgroup(place->cgroup_path);
    if (cgroup < 0)
        return -1;
    if (identify(cgroup).stx_ino == place->cgroup_id)
        return openat(cgroup, name, O_RDONLY | O_CLOEXEC);
    errno = ENOENT;
    return -1;
}

static bool holds(const char *cgroup_path, pid_t pid)
{
    AUTO_FREE char *path = cgroup_of_process(pid);
    return path && path_covers(cgroup_path, path);
}

bool place_has_first_process(const struct container_place *place)
{
    return holds(place->cgroup_path, place->oci.pid) && mount_namespace_of(place->oci.pid);
}

/* A task may have called chroot(2) into a tree that would give the rules another meaning. */
static int open_top_directory(pid_t pid)
{
    AUTO_CLOSE int here = open_in_process(pid, "root", O_PATH);
    for (size_t depth = 0; here >= 0 && depth < MAX_DEPTH; depth++) {
        AUTO_CLOSE int below = take_fd(&here);
        here = openat(below, "..", O_PATH | O_CLOEXEC);
        struct statx from = identify(below);
        struct statx to = identify(here);
        if (here >= 0 && from.stx_ino == to.stx_ino && from.stx_mnt_id == to.stx_mnt_id)
            return take_fd(&here);
    }
    return -1;
}

static bool open_view_of(const struct container_place *place, pid_t pid, struct container_view *out)
{
    if (mount_namespace_of(pid) != place->mount_namespace)
        return false;
    AUTO_CLOSE int top = open_top_directory(pid);
    bool is_before_pivot = identify(top).stx_mnt_id == place->runtime_root && place->oci.root;
    out->root = is_before_pivot ? tree_open_in_root(top, place->oci.root, O_PATH | O_DIRECTORY)
                                : take_fd(&top);
    out->network = open_in_process(pid, "ns/net", O_RDONLY);
    struct statx root = identify(out->root);
    if (out->network >= 0 && root.stx_attributes & STATX_ATTR_MOUNT_ROOT &&
        (place->root_mount == NO_MOUNT || place->root_mount == root.stx_mnt_id))
        return true;
    view_close(out);
    return false;
}

int place_open_view(const struct container_place *place, struct container_view *out,
                    struct error *error)
{
    if (open_view_of(place, place->oci.pid, out))
        return 0;
    AUTO_CLOSE int fd = place_open_cgroup_file(place, "cgroup.threads");
    AUTO_BUFFER struct buffer threads = {0};
    (void)file_read_fd(fd, MAX_THREAD_LIST_BYTES, &threads);
    for (char *rest = threads.data; rest && *rest;)
        if (open_view_of(place, (pid_t)strtol(strsep(&rest, "\n"), NULL, 10), out))
            return 0;
    return error_set(error, ESRCH, "none of its processes shows its root directory");
}

void view_close(struct container_view *view)
{
    close_fd(&view->root);
    close_fd(&view->network);
}

static int find_cgroup(struct container_place *place, pid_t outsider, struct error *error)
{
    place->cgroup_path = cgroup_of_process(place->oci.pid);
    if (!place->cgroup_path)
        return error_set(error, ESRCH, "its process %d is gone, or is in no cgroup of version 2",
                         place->oci.pid);
    /* A process that already runs may have moved further down, or its runtime have made none. */
    AUTO_FREE char *named = xasprintf("/%s", place->oci.cgroup ? place->oci.cgroup : "");
    while (!place->oci.root && place->cgroup_path[1] &&
           !text_ends_with(named, place->cgroup_path)) {
        AUTO_FREE char *below = place->cgroup_path;
        place->cgroup_path = path_parent(below);
    }
    if (holds(place->cgroup_path, outsider) ||
        text_starts_with(place->cgroup_path, "/" CGROUP_PREFIX))
        return error_set(error, EINVAL, "it has no cgroup of version 2 to itself");
    if (holds(place->cgroup_path, getpid()))
        return error_set(error, EINVAL,
                         "the daemon itself runs in it, and could not start again; exempt it");
    AUTO_CLOSE int cgroup =
        text_starts_with(place->cgroup_path, "/..") ? -1 : open_cgroup(place->cgroup_path);
    place->cgroup_id = identify(cgroup).stx_ino;
    return place->cgroup_id ? 0
                            : error_set(error, ENOENT,
                                        "the daemon cannot see its cgroup %s; give the daemon this "
                                        "machine's /sys/fs/cgroup",
                                        place->cgroup_path);
}

int place_find(struct oci_container *oci, pid_t hook, struct container_place *out,
               struct error *error)
{
    *out = (struct container_place){.oci = *oci, .runtime_root = NO_MOUNT, .root_mount = NO_MOUNT};
    *oci = (struct oci_container){0};
    pid_t outsider = hook ? hook : 1;
    int result = find_cgroup(out, outsider, error);
    if (result < 0)
        return result;
    out->mount_namespace = mount_namespace_of(out->oci.pid);
    if (!out->mount_namespace)
        return error_errno(error, "the daemon cannot look into /proc/%d", out->oci.pid);
    if (out->mount_namespace == mount_namespace_of(outsider))
        return error_set(error, EINVAL, "it has no mount namespace of its own");
    AUTO_CLOSE int runtime_root = hook ? open_top_directory(out->oci.pid) : -1;
    if (runtime_root >= 0)
        out->runtime_root = (uint32_t)identify(runtime_root).stx_mnt_id;
    AUTO(view_close) struct container_view view = {-1, -1};
    if ((hook && runtime_root < 0) || !open_view_of(out, out->oci.pid, &view))
        return error_set(error, ENOENT, "its root %s is not a mount that its process can see",
                         out->oci.root ? out->oci.root : "directory");
    out->root_mount = (uint32_t)identify(view.root).stx_mnt_id;
    if (out->root_mount == out->runtime_root)
        return error_set(error, EINVAL, "its root is the runtime's own");
    return 0;
}

void place_free(struct container_place *place)
{
    oci_container_free(&place->oci);
    free(place->cgroup_path);
    *place = (struct container_place){0};
}
