#include "init/view.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "engine/landlock/bind_mount.h"
#include "init/ruleset.h"

#define DEVICE_EFFECTS (FILE_DEVICE_READ | FILE_DEVICE_WRITE)

struct writable {
    int place;
    int copy;
    const char *path;
};

typedef VECTOR(struct writable) writable_list;

static void writable_list_free(writable_list *list)
{
    VECTOR_FOR_EACH (item, list) {
        close_fd(&item->place);
        close_fd(&item->copy);
    }
    free(list->items);
}

/* Copied before the host's mounts turn read-only, so that each stays as the host has it. */
static int copy_write_grants(const struct layout *layout, writable_list *out, struct error *error)
{
    VECTOR_FOR_EACH (grant, &layout->grants) {
        if (!(grant->effects & FILE_WRITE) ||
            (out->count && path_covers(out->items[out->count - 1].path, grant->path)))
            continue;
        AUTO_CLOSE int place = bind_mount_open(AT_FDCWD, grant->path);
        struct stat status;
        if (place < 0 && view_is_out_of_reach(errno))
            continue;
        if (place < 0 || fstat(place, &status) < 0)
            return error_errno(error, "cannot open %s", grant->path);
        if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
            continue;
        int copy =
            bind_mount_copy(place, "", grant->effects & DEVICE_EFFECTS ? 0 : MOUNT_ATTR_NODEV);
        if (copy < 0)
            return error_errno(error, "cannot mount %s", grant->path);
        *VECTOR_PUSH(out) = (struct writable){take_fd(&place), copy, grant->path};
    }
    return 0;
}

static int attach_write_grants(struct init *sandbox, writable_list *list, struct error *error)
{
    VECTOR_FOR_EACH (item, list) {
        /* A look-up starts at the root as it was, whatever has been mounted on it. */
        if (bind_mount_attach(item->copy, item->place) < 0 ||
            (!strcmp(item->path, "/") && (fchdir(item->copy) < 0 || chroot(".") < 0)))
            return error_errno(error, "cannot mount %s", item->path);
        *VECTOR_PUSH(&sandbox->write_roots) = (struct covered){item->path, take_fd(&item->place)};
    }
    return 0;
}

static int open_device(const char *path)
{
    AUTO_CLOSE int place = bind_mount_open(AT_FDCWD, path);
    if (place < 0)
        return view_is_out_of_reach(errno) ? 0 : -1;
    return bind_mount_device(place, "", place);
}

/* Landlock takes a device for a file, and lets any be opened for ioctl alone. */
static int open_devices(const struct layout *layout, struct error *error)
{
    VECTOR_FOR_EACH (grant, &layout->grants)
        if ((grant->effects & DEVICE_EFFECTS) && !path_covers("/dev/pts", grant->path) &&
            !path_covers("/dev/shm", grant->path) && strcmp(grant->path, "/dev/ptmx") != 0 &&
            open_device(grant->path) < 0)
            return error_errno(error, "cannot mount %s", grant->path);
    return 0;
}

static void keep_host_place(struct init *sandbox, const char *path)
{
    int fd = bind_mount_open(AT_FDCWD, path);
    if (fd >= 0)
        *VECTOR_PUSH(&sandbox->host_others) = (struct covered){path, fd};
}

/* A command's input may lie under a mount that comes later, and streams_reopen must reach it. */
static void keep_host_places(struct init *sandbox)
{
    const struct layout *layout = &sandbox->layout;
    keep_host_place(sandbox, "/proc");
    keep_host_place(sandbox, "/dev/pts");
    if (layout->disowned_etc >= 0)
        keep_host_place(sandbox, "/etc");
    VECTOR_FOR_EACH (guard, &layout->guards)
        if (guard->kind == GUARD_MASK && !path_covers("/proc", guard->path) &&
            !(layout_effects_over(layout, guard->path) & FILE_WRITE))
            keep_host_place(sandbox, guard->path);
}

static int shield_host(struct init *sandbox, struct error *error)
{
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return error_errno(error, "cannot part the sandbox's mounts from the host's");
    AUTO(writable_list_free) writable_list writables = {0};
    int result = copy_write_grants(&sandbox->layout, &writables, error);
    if (result < 0)
        return result;
    struct mount_attr shield = {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV};
    if (mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &shield, sizeof(shield)) < 0)
        return error_errno(error, "cannot make the sandbox's mounts read-only");
    keep_host_places(sandbox);
    AUTO_CLOSE int etc = sandbox->layout.disowned_etc < 0 ? -1 : bind_mount_open(AT_FDCWD, "/etc");
    if (sandbox->layout.disowned_etc >= 0 &&
        bind_mount_attach(sandbox->layout.disowned_etc, etc) < 0)
        return error_errno(error, "cannot mount /etc");
    result = attach_write_grants(sandbox, &writables, error);
    return result < 0 ? result : open_devices(&sandbox->layout, error);
}

int view_build(struct init *sandbox, const char *current, struct error *error)
{
    int result = shield_host(sandbox, error);
    if (result == 0)
        result = view_add_own_places(sandbox, current, error);
    return result == 0 ? ruleset_build(sandbox, error) : result;
}
