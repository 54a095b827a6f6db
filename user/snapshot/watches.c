#include "snapshot/watches.h"

#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "snapshot/folds.h"

enum {
    /* The user's editor draws on the same allowance. */
    MAX_WATCHES = 32768,
    READS_AT_ONCE = 64,
};

void watches_open(struct watches *watches, const char *workspace, struct journal_writer *journal)
{
    *watches = (struct watches){inotify_init1(IN_NONBLOCK | IN_CLOEXEC), workspace, journal, {0}};
}

/* People edit neither, and they are most of a workspace's directories. */
static bool is_worth_watching(const char *path)
{
    return !folds_dependency_length(path) && !strstr(path, ".git/objects");
}

void watches_add(struct watches *watches, const char *path, int fd)
{
    if (!is_worth_watching(path))
        return;
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    int watch = watches->paths.count > MAX_WATCHES
                    ? -1
                    : inotify_add_watch(watches->fd, link,
                                        IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE);
    if (watch < 0) {
        journal_add(watches->journal, LOST_SIGHT, path);
        return;
    }
    while (watches->paths.count <= (size_t)watch)
        (void)VECTOR_PUSH(&watches->paths);
    free(watches->paths.items[watch]);
    watches->paths.items[watch] = xstrdup(path);
}

/* A watch follows its directory, whose events would go on under the old path. */
static void forget_below(struct watches *watches, const char *path)
{
    VECTOR_FOR_EACH (watched, &watches->paths) {
        if (*watched && **watched && path_covers(path, *watched)) {
            (void)inotify_rm_watch(watches->fd, (int)(watched - watches->paths.items));
            free(TAKE_PTR(*watched));
        }
    }
}

static void watch_new_directory(struct watches *watches, const char *path)
{
    AUTO_FREE char *whole = path_join(watches->workspace, path);
    AUTO_CLOSE int fd =
        is_worth_watching(path) ? tree_open(AT_FDCWD, whole, O_PATH | O_DIRECTORY, 0) : -1;
    if (fd >= 0)
        watches_add(watches, path, fd);
}

static void note_event(struct watches *watches, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW)
        journal_add(watches->journal, LOST_SIGHT, "");
    const char *directory =
        (size_t)event->wd < watches->paths.count ? watches->paths.items[event->wd] : NULL;
    if (!directory || !event->len)
        return;
    AUTO_FREE char *path = xasprintf("%s%s%s", directory, *directory ? "/" : "", event->name);
    enum journal_kind kind = SEEN_REMOVED;
    if (event->mask & (IN_CLOSE_WRITE | IN_CREATE))
        kind = event->mask & IN_CREATE ? SEEN_CREATED : SEEN_CLOSED;
    else if (event->mask & IN_MOVED_TO)
        kind = SEEN_MOVED_TO;
    journal_add(watches->journal, kind, path);
    if (event->mask & IN_ISDIR && event->mask & IN_MOVE)
        forget_below(watches, path);
    else if (event->mask & IN_ISDIR && event->mask & IN_CREATE)
        watch_new_directory(watches, path);
}

void watches_drain(struct watches *watches)
{
    _Alignas(struct inotify_event) char bytes[64 << 10];
    for (int reads = 0; reads < READS_AT_ONCE; reads++) {
        ssize_t length = read(watches->fd, bytes, sizeof(bytes));
        if (length <= 0)
            return;
        for (ssize_t at = 0; at < length;) {
            const struct inotify_event *event = (const void *)(bytes + at);
            note_event(watches, event);
            at += (ssize_t)(sizeof(*event) + event->len);
        }
    }
}

void watches_close(struct watches *watches)
{
    if (watches->journal)
        close_fd(&watches->fd);
    VECTOR_FOR_EACH (path, &watches->paths)
        free(*path);
    free(watches->paths.items);
    *watches = (struct watches){0};
}
