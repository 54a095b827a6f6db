#include "snapshot/watches.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/tree.h"
#include "snapshot/folds.h"
#include "snapshot/scan.h"

enum {
    /* The user's editor draws on the same allowance. */
    MAX_WATCHES = 32768,
    READS_AT_ONCE = 64,
    /* A directory that has a watch keeps its path until the events of its move have been read. */
    WATCH_MASK = IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE | IN_EXCL_UNLINK | IN_MASK_CREATE,
};

void watches_open(struct watches *watches, const char *workspace, struct journal *journal)
{
    *watches = (struct watches){
        .fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC), .workspace = workspace, .journal = journal};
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
    bool has_room = watches->count < MAX_WATCHES;
    int watch = has_room ? inotify_add_watch(watches->fd, link, WATCH_MASK) : -1;
    if (watch < 0) {
        /* No editor works in a directory that it cannot read. */
        if (!has_room || (errno != EEXIST && errno != EACCES))
            journal_add(watches->journal, LOST_SIGHT, path);
        return;
    }
    while (watches->paths.count <= (size_t)watch)
        (void)VECTOR_PUSH(&watches->paths);
    watches->paths.items[watch] = xstrdup(path);
    watches->count++;
}

static void forget(struct watches *watches, char **path)
{
    free(TAKE_PTR(*path));
    watches->count--;
}

/* A watch follows its directory, whose events would go on under the old path. */
static void forget_below(struct watches *watches, const char *path)
{
    VECTOR_FOR_EACH (watched, &watches->paths) {
        if (*watched && **watched && path_covers(path, *watched)) {
            (void)inotify_rm_watch(watches->fd, (int)(watched - watches->paths.items));
            forget(watches, watched);
        }
    }
}

/* From the top down, so that a directory that is made meanwhile is either listed or reported. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by SCAN_MAX_DEPTH
static void watch_tree(struct watches *watches, int parent, const char *name, const char *path,
                       int depth)
{
    int fd = depth < SCAN_MAX_DEPTH && is_worth_watching(path)
                 ? tree_open(parent, name, O_RDONLY | O_DIRECTORY, 0)
                 : -1;
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        close_fd(&fd);
        return;
    }
    watches_add(watches, path, fd);
    for (struct dirent *entry; watches->count < MAX_WATCHES && (entry = readdir(listing));) {
        if ((entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN) ||
            !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        AUTO_FREE char *below = path_join(path, entry->d_name);
        watch_tree(watches, fd, entry->d_name, below, depth + 1);
    }
    if (watches->count == MAX_WATCHES)
        journal_add(watches->journal, LOST_SIGHT, path);
    closedir(listing);
}

static void pair_move(struct watches *watches, const struct inotify_event *event, const char *path)
{
    struct departure *departure =
        &watches->departures[event->cookie % ARRAY_SIZE(watches->departures)];
    if (event->mask & IN_MOVED_FROM) {
        free(departure->path);
        *departure = (struct departure){event->cookie, xstrdup(path)};
    } else if (departure->path && departure->cookie == event->cookie) {
        journal_add(watches->journal, SEEN_CAME_FROM, departure->path);
    }
}

static void note_event(struct watches *watches, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW)
        journal_add(watches->journal, LOST_SIGHT, "");
    const char *directory =
        (size_t)event->wd < watches->paths.count ? watches->paths.items[event->wd] : NULL;
    if (directory && event->mask & IN_IGNORED)
        forget(watches, &watches->paths.items[event->wd]);
    if (!directory || !event->len || event->mask & IN_IGNORED)
        return;
    AUTO_FREE char *path = xasprintf("%s%s%s", directory, *directory ? "/" : "", event->name);
    enum journal_kind kind = SEEN_REMOVED;
    if (event->mask & (IN_CLOSE_WRITE | IN_CREATE))
        kind = event->mask & IN_CREATE ? SEEN_CREATED : SEEN_CLOSED;
    else if (event->mask & IN_MOVED_TO)
        kind = SEEN_MOVED_TO;
    if (event->mask & IN_MOVE)
        pair_move(watches, event, path);
    journal_add(watches->journal, kind, path);
    if (event->mask & IN_ISDIR && event->mask & IN_MOVED_FROM)
        forget_below(watches, path);
    if (event->mask & IN_ISDIR && event->mask & (IN_CREATE | IN_MOVED_TO)) {
        AUTO_FREE char *whole = path_join(watches->workspace, path);
        watch_tree(watches, AT_FDCWD, whole, path, 0);
    }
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
    for (size_t i = 0; i < ARRAY_SIZE(watches->departures); i++)
        free(watches->departures[i].path);
    free(watches->paths.items);
    *watches = (struct watches){0};
}
