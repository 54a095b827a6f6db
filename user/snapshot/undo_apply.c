/*
 * Carrying out an undo's plan. Every name is reached one directory at a time, through no symlink,
 * and a file is replaced by rename(2), so nothing is written through a link that a task has made.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/cleanup.h"
#include "snapshot/access.h"
#include "snapshot/undo.h"

#define CHANGED_MEANWHILE "it changed while undo was at work"

struct applier {
    struct packs *packs;
    const char *workspace;
    char *draft;     /* the name under which a file is written first */
    char *directory; /* the one that was opened last, and its descriptor */
    int fd;
};

static void applier_free(struct applier *applier)
{
    free(applier->draft);
    free(applier->directory);
    close_fd(&applier->fd);
}

/* Gives a borrowed descriptor for the path's directory, or -errno. */
static int open_parent(struct applier *applier, const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');
    const char *top;
    AUTO_FREE char *directory = xstrndup(path, slash ? (size_t)(slash - path) : 0);
    *name = slash ? slash + 1 : path;
    if (*path && applier->directory && !strcmp(directory, applier->directory))
        return applier->fd;
    close_fd(&applier->fd);
    free(TAKE_PTR(applier->directory));
    applier->fd = access_open_above(applier->workspace, &top);
    if (!*path) {
        *name = top;
        return applier->fd;
    }
    AUTO_FREE char *parts = xasprintf("%s%s%s", top, slash ? "/" : "", directory);
    for (char *rest = parts; rest && applier->fd >= 0;) {
        AUTO_CLOSE int above = applier->fd;
        applier->fd =
            openat(above, strsep(&rest, "/"), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        applier->fd = applier->fd < 0 ? -errno : applier->fd;
    }
    if (applier->fd >= 0)
        applier->directory = TAKE_PTR(directory);
    return applier->fd;
}

static mode_t mode_at(int parent, const char *name)
{
    struct stat status;
    return fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_mode : 0;
}

/* For what is no directory. */
static bool holds(struct applier *applier, int parent, const char *name, const struct entry *entry)
{
    mode_t mode = mode_at(parent, name);
    if (mode != entry->mode || !entry_has_bytes(entry))
        return mode == entry->mode;
    if (S_ISREG(mode)) {
        struct stat status;
        AUTO_CLOSE int fd = access_open_file(parent, name, &status);
        return fd >= 0 && (uint64_t)status.st_size == entry->content.size &&
               packs_match_file(applier->packs, &entry->content, fd);
    }
    char target[PATH_MAX];
    AUTO_BUFFER struct buffer recorded = {0};
    return packs_read(applier->packs, &entry->content, &recorded) == 0 &&
           readlinkat(parent, name, target, sizeof(target)) == (ssize_t)recorded.length &&
           !memcmp(target, buffer_text(&recorded), recorded.length);
}

/* Gives the mode that is then safe: a set-id bit must not pass to another owner. */
static mode_t give_back(int parent, const char *name, const struct entry *entry)
{
    if (fchownat(parent, name, entry->owner, entry->group, AT_SYMLINK_NOFOLLOW) == 0)
        return entry->mode;
    (void)!fchownat(parent, name, (uid_t)-1, entry->group, AT_SYMLINK_NOFOLLOW);
    return entry->mode & ~(mode_t)(S_ISUID | S_ISGID);
}

static int set_directory_mode(int parent, const char *name, mode_t mode, bool only_adds)
{
    AUTO(access_close) struct opened_directory directory;
    int result = access_open_directory(parent, name, 0, &directory);
    mode |= only_adds ? directory.status.st_mode : 0;
    return result < 0 || !((mode ^ directory.status.st_mode) & ALLPERMS)
               ? result
               : access_set_mode(directory.fd, mode);
}

/* Each of these four gives 0, -errno, or -ESTALE for what is not as the plan found it. */
typedef int phase(struct applier *applier, int parent, const char *name, const struct change *step);

static int open_up(struct applier *applier, int parent, const char *name, const struct change *step)
{
    if (*step->path)
        (void)unlinkat(parent, applier->draft, 0);
    return S_ISDIR(mode_at(parent, name)) ? set_directory_mode(parent, name, S_IRWXU, true) : 0;
}

static int clear(struct applier *applier, int parent, const char *name, const struct change *step)
{
    mode_t mode = mode_at(parent, name);
    if (!mode || (step->after.mode && S_ISDIR(mode) == S_ISDIR(step->after.mode)))
        return 0;
    if (S_ISDIR(mode) ? !S_ISDIR(step->before.mode) : !holds(applier, parent, name, &step->before))
        return -ESTALE;
    if (unlinkat(parent, name, S_ISDIR(mode) ? AT_REMOVEDIR : 0) == 0)
        return 0;
    /* It stays for the sake of the user's files in it, or of others that are listed as left. */
    return errno == ENOTEMPTY && !step->after.mode ? 0 : -errno;
}

static int write_draft(struct applier *applier, int parent, const struct entry *entry)
{
    if (S_ISLNK(entry->mode)) {
        AUTO_BUFFER struct buffer target = {0};
        int result = packs_read(applier->packs, &entry->content, &target);
        if (result == 0 && symlinkat(buffer_text(&target), parent, applier->draft) < 0)
            return -errno;
        (void)give_back(parent, applier->draft, entry);
        return result;
    }
    if (!S_ISREG(entry->mode) && mknodat(parent, applier->draft, entry->mode & S_IFMT, 0) < 0)
        return -errno;
    int flags = S_ISREG(entry->mode) ? O_WRONLY | O_CREAT | O_EXCL : O_PATH | O_NOFOLLOW;
    AUTO_CLOSE int fd = openat(parent, applier->draft, flags | O_CLOEXEC, 0600);
    int result = fd < 0 ? -errno : packs_copy_out(applier->packs, &entry->content, fd);
    return result < 0 ? result : access_set_mode(fd, give_back(parent, applier->draft, entry));
}

static int put_back(struct applier *applier, int parent, const char *name,
                    const struct change *step)
{
    mode_t mode = mode_at(parent, name);
    if (!step->after.mode)
        return 0;
    if (S_ISDIR(step->after.mode)) {
        if (!S_ISDIR(mode) && mkdirat(parent, name, S_IRWXU) < 0)
            return -errno;
        if (!S_ISDIR(step->before.mode))
            (void)give_back(parent, name, &step->after);
        return set_directory_mode(parent, name, S_IRWXU, true);
    }
    if (holds(applier, parent, name, &step->after))
        return 0;
    int result = write_draft(applier, parent, &step->after);
    if (result == 0 && mode_at(parent, name) && !holds(applier, parent, name, &step->before))
        result = -ESTALE;
    if (result == 0 && renameat(parent, applier->draft, parent, name) < 0)
        result = -errno;
    if (result < 0)
        (void)unlinkat(parent, applier->draft, 0);
    return result;
}

static int close_up(struct applier *applier, int parent, const char *name,
                    const struct change *step)
{
    (void)applier;
    const struct entry *entry = S_ISDIR(step->after.mode) ? &step->after : &step->before;
    return S_ISDIR(entry->mode) && S_ISDIR(mode_at(parent, name))
               ? set_directory_mode(parent, name, entry->mode, false)
               : 0;
}

size_t undo_apply(struct packs *packs, const struct snapshot *record, const change_list *plan,
                  left_list *left)
{
    /* The second and the fourth go backwards, and so from the inside out. */
    static phase *const phases[] = {open_up, clear, put_back, close_up};
    AUTO(applier_free)
    struct applier applier = {packs, record->workspace,
                              xasprintf(".bpfsbx-undo-%" PRIu64, record->id), NULL, -1};
    AUTO_FREE bool *has_failed = xcalloc(plan->count + 1, sizeof(bool));
    for (size_t number = 0; number < ARRAY_SIZE(phases); number++) {
        free(TAKE_PTR(applier.directory));
        for (size_t done = 0; done < plan->count; done++) {
            size_t i = number % 2 ? plan->count - 1 - done : done;
            const struct change *step = &plan->items[i];
            const char *name;
            int parent = open_parent(&applier, step->path, &name);
            /* A file whose directory is gone is gone too, but one out of reach is not. */
            bool must_exist = (phases[number] == put_back && step->after.mode) ||
                              (phases[number] == clear && parent != -ENOENT && parent != -ENOTDIR);
            if ((parent < 0 && !must_exist) || (has_failed[i] && phases[number] != close_up))
                continue;
            int result = parent < 0 ? parent : phases[number](&applier, parent, name, step);
            if (result < 0 && !has_failed[i])
                undo_leave(left, step->path,
                           result == -ESTALE ? CHANGED_MEANWHILE : strerror(-result));
            has_failed[i] |= result < 0;
        }
    }
    size_t restored = 0;
    for (size_t i = 0; i < plan->count; i++)
        restored += !has_failed[i] && undo_is_counted(&plan->items[i]);
    return restored;
}
