#include "init/guards.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "engine/landlock/bind_mount.h"
#include "init/launcher.h"
#include "init/view.h"

enum {
    /* Editors and git remove a file just before they write it anew. */
    REPLACEMENT_MS = 1000
};

/* Opens the next name on the way, and makes a mount point of it. */
static int pin_name(int directory, const char *name)
{
    AUTO_CLOSE int fd = bind_mount_open(directory, name);
    struct statx status;
    if (fd < 0 || bind_mount_describe(fd, &status) < 0)
        return -1;
    if (bind_mount_is_mount(&status))
        return take_fd(&fd);
    AUTO_CLOSE int copy = bind_mount_copy(fd, "", 0);
    return copy < 0 || bind_mount_attach(copy, fd) < 0 ? -1 : take_fd(&copy);
}

/*
 * A name cannot be removed or renamed while it is a mount point anywhere in the namespace. These
 * mounts go on the covered, read-only copy of the grant, so the task meets no mount boundary that
 * would make it fail to move its other files.
 */
static int pin_path(const struct init *sandbox, const char *path)
{
    VECTOR_FOR_EACH (root, &sandbox->write_roots) {
        const char *below = path_below(root->path, path);
        if (!below || !*below)
            continue;
        AUTO_FREE char *names = xstrdup(below);
        AUTO_CLOSE int here = -1;
        for (char *rest = names; rest;) {
            int next = pin_name(here < 0 ? root->fd : here, strsep(&rest, "/"));
            if (next < 0)
                return view_is_out_of_reach(errno) ? 0 : -1;
            close_fd(&here);
            here = next;
        }
    }
    return 0;
}

static int cover(const struct init *sandbox, const struct guard *guard, int fd,
                 struct guard_state *state)
{
    struct statx status;
    if (bind_mount_describe(fd, &status) < 0)
        return -1;
    if (bind_mount_is_mount(&status) && status.stx_mnt_id == state->mount_id)
        return 0;
    /* Rules hold for the real object, so all that a symlink needs is to stay. */
    if (guard->kind >= GUARD_PIN || S_ISLNK(status.stx_mode))
        return pin_path(sandbox, guard->path);
    const char *mask = S_ISDIR(status.stx_mode) ? STORE_DIRECTORY_MASK : STORE_FILE_MASK;
    AUTO_CLOSE int copy = guard->kind == GUARD_MASK
                              ? bind_mount_copy(sandbox->store, mask, MOUNT_ATTR_RDONLY)
                              : bind_mount_copy(fd, "", MOUNT_ATTR_RDONLY);
    if (copy < 0 || bind_mount_describe(copy, &status) < 0 || bind_mount_attach(copy, fd) < 0)
        return -1;
    state->mount_id = status.stx_mnt_id;
    AUTO_FREE char *parent = path_parent(guard->path);
    return pin_path(sandbox, parent);
}

/* Gives 1 if nothing is at the path. */
static int hold(const struct init *sandbox, const struct guard *guard, struct guard_state *state,
                struct error *error)
{
    AUTO_CLOSE int fd = bind_mount_open(AT_FDCWD, guard->path);
    if (fd >= 0 && cover(sandbox, guard, fd, state) == 0)
        return 0;
    if (fd < 0 && errno == EACCES) {
        /* What keeps us out keeps the task out too, unless it can change the mode. */
        AUTO_CLOSE int locked = aside_find_locked(&sandbox->layout, guard->path, S_IXUSR);
        return locked < 0 ? 0
                          : error_set(error, EACCES,
                                      "cannot protect %s: a directory above it cannot be searched; "
                                      "see chmod u+x",
                                      guard->path);
    }
    if (errno == ENOENT || (fd < 0 && view_is_out_of_reach(errno)))
        return 1;
    return error_errno(error, "cannot protect %s", guard->path);
}

static bool is_protected_name(const struct guard *guard)
{
    return guard->protection && guard->kind != GUARD_ENTRIES;
}

int guards_apply(const struct init *sandbox, struct guards *out, struct error *error)
{
    const struct layout *layout = &sandbox->layout;
    *out = (struct guards){sandbox, xcalloc(layout->guards.count + 1, sizeof(*out->states))};
    AUTO_FREE char *pinned = NULL;
    for (size_t i = 0; i < layout->guards.count; i++) {
        const struct guard *guard = &layout->guards.items[i];
        int result = hold(sandbox, guard, &out->states[i], error);
        if (result < 0)
            return result;
        if (result) {
            char *parent = path_parent(guard->path);
            bool is_pinned = pinned && !strcmp(parent, pinned);
            free(pinned);
            pinned = parent;
            if (!is_pinned && pin_path(sandbox, parent) < 0)
                return error_errno(error, "cannot protect the directories above %s", guard->path);
        }
        sandbox->shared->must_stay_absent[i] = result && is_protected_name(guard);
    }
    return 0;
}

int guards_restore(struct guards *guards, uint64_t now_ms, struct error *error)
{
    const struct init *sandbox = guards->sandbox;
    for (size_t i = 0; i < sandbox->layout.guards.count; i++) {
        const struct guard *guard = &sandbox->layout.guards.items[i];
        struct guard_state *state = &guards->states[i];
        if (sandbox->shared->must_stay_absent[i] || guard->kind == GUARD_ENTRIES)
            continue;
        int result = hold(sandbox, guard, state, error);
        if (result < 0)
            return result;
        if (!result || !state->missing_since)
            state->missing_since = result ? now_ms : 0;
        else if (now_ms - state->missing_since >= REPLACEMENT_MS)
            sandbox->shared->must_stay_absent[i] = is_protected_name(guard);
    }
    return launcher_sweep(sandbox, error);
}
