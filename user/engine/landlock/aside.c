#include "engine/landlock/aside.h"

#include <fcntl.h>
#include <string.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/tree.h"
#include "engine/landlock/bind_mount.h"

enum {
    MAX_UNLOCKS = 64
};

static void announce(const struct sweep *job, const struct guard *guard, const char *path,
                     const char *new_path)
{
    AUTO_FREE char *reason = xasprintf("was set aside as %s", new_path);
    AUTO_FREE char *remedy = xasprintf("--unprotect %s", guard->protection);
    struct decision decision = {.verdict = VERDICT_DENY,
                                .op = OP_CREATE,
                                .target = path,
                                .rule = guard->origin,
                                .reason = reason,
                                .remedy = remedy,
                                .uid = job->layout->user->uid};
    clock_gettime(CLOCK_REALTIME, &decision.time);
    job->on_set_aside(job->context, &decision);
}

/* The new name is one that the task cannot have taken beforehand. */
static int set_aside(const struct sweep *job, const struct guard *guard, const char *path,
                     const char *beside, struct error *error)
{
    uint32_t random = 0;
    (void)!getrandom(&random, sizeof(random), GRND_INSECURE);
    AUTO_FREE char *old_parent = path_parent(path);
    AUTO_FREE char *new_parent = path_parent(beside);
    AUTO_FREE char *new_name = xasprintf("%.200s.set-aside-%08x", path_name(path), random);
    AUTO_CLOSE int from = tree_open(AT_FDCWD, old_parent, O_PATH, 0);
    AUTO_CLOSE int to = from < 0 ? -1 : tree_open(AT_FDCWD, new_parent, O_PATH, 0);
    if (to < 0 || renameat2(from, path_name(path), to, new_name, 0) < 0)
        return errno == ENOENT ? 0 : error_errno(error, "cannot set aside the protected %s", path);
    AUTO_FREE char *new_path = path_join(new_parent, new_name);
    announce(job, guard, path, new_path);
    return 0;
}

/* A symlink on the way would give the protected name to a file elsewhere. */
static int set_aside_link(const struct sweep *job, const struct guard *guard, struct error *error)
{
    AUTO_FREE char *path = xstrdup(guard->path);
    for (char *slash; (slash = strrchr(path, '/')); *slash = '\0') {
        AUTO_CLOSE int fd = bind_mount_open(AT_FDCWD, path);
        struct stat status;
        if (fd >= 0 && fstat(fd, &status) == 0)
            return S_ISLNK(status.st_mode) ? set_aside(job, guard, path, path, error) : 0;
    }
    return 0;
}

/* They leave the directory, since git would use them there under any name. */
static int set_aside_entries(const struct sweep *job, const struct guard *guard, int fd,
                             struct error *error)
{
    AUTO(string_list_free) string_list names = {0};
    int result = tree_list(fd, ".", &names);
    if (result < 0 && result != -ENOENT)
        return error_set(error, -result, "cannot list %s: %s", guard->path, strerror(-result));
    VECTOR_FOR_EACH (name, &names) {
        AUTO_FREE char *path = path_join(guard->path, *name);
        if (!layout_has_guard(job->layout, path) &&
            (result = set_aside(job, guard, path, guard->path, error)) < 0)
            return result;
    }
    return 0;
}

static int sweep(const struct sweep *job, const struct guard *guard, struct error *error)
{
    bool has_entries = guard->kind == GUARD_ENTRIES;
    AUTO_CLOSE int fd =
        tree_open(AT_FDCWD, guard->path, O_PATH | (has_entries ? O_DIRECTORY : 0), 0);
    if (fd >= 0)
        return has_entries ? set_aside_entries(job, guard, fd, error)
                           : set_aside(job, guard, guard->path, guard->path, error);
    if (errno == ELOOP)
        return set_aside_link(job, guard, error);
    return errno == ENOENT || errno == ENOTDIR
               ? 0
               : error_errno(error, "cannot check the protected %s", guard->path);
}

int aside_find_locked(const struct layout *layout, const char *path, mode_t needed)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *above = xstrndup(path, (size_t)(end - path));
        AUTO_CLOSE int fd = tree_open(AT_FDCWD, above, O_PATH | O_DIRECTORY, 0);
        struct stat status;
        if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == layout->user->uid &&
            (status.st_mode & needed) != needed &&
            (layout_effects_over(layout, above) & FILE_WRITE))
            return take_fd(&fd);
    }
    return -1;
}

/* The task may have taken away the rights that a rename needs. The owner can give them back. */
static bool unlock(const struct sweep *job, const char *path)
{
    AUTO_CLOSE int fd = aside_find_locked(job->layout, path, S_IRWXU);
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    struct stat status;
    return fstat(fd, &status) == 0 && chmod(link, (status.st_mode & ALLPERMS) | S_IRWXU) == 0;
}

int aside_sweep(const struct sweep *job, struct error *error)
{
    int result = 0;
    /* One that fails is no reason to leave the others. */
    for (size_t i = 0; i < job->layout->guards.count; i++) {
        const struct guard *guard = &job->layout->guards.items[i];
        if (guard->kind == GUARD_ENTRIES || job->must_stay_absent[i]) {
            int swept = sweep(job, guard, error);
            for (int tries = 0; swept == -EACCES && tries < MAX_UNLOCKS && unlock(job, guard->path);
                 tries++)
                swept = sweep(job, guard, error);
            result = swept < 0 ? swept : result;
        }
    }
    return result;
}
