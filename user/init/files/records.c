#include "init/files/records.h"

#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"

enum {
    /* The broker sees no close(2), so it keeps the records of this many removed files. */
    REMOVED_KEPT = 4096
};

static void *tree;
static struct {
    uint64_t device;
    uint64_t inode;
} removed[REMOVED_KEPT];
static size_t removals;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int compare(const void *left, const void *right)
{
    const struct record *one = left;
    const struct record *other = right;
    if (one->inode != other->inode)
        return one->inode < other->inode ? -1 : 1;
    return (one->device > other->device) - (one->device < other->device);
}

static struct record *find(const struct record *file)
{
    struct record **found = tfind(file, &tree, compare);
    return found ? *found : NULL;
}

bool record_read(int directory, const char *name, struct record *out)
{
    struct statx status;
    *out = (struct record){0};
    if (statx(directory, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
              STATX_INO | STATX_NLINK | STATX_BTIME, &status) < 0)
        return false;
    out->device = (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor;
    out->inode = status.stx_ino;
    out->links = status.stx_nlink;
    if (status.stx_mask & STATX_BTIME)
        out->birth_ns = status.stx_btime.tv_sec * 1000000000 + status.stx_btime.tv_nsec;
    pthread_mutex_lock(&lock);
    const struct record *stored = find(out);
    /* Birth times are coarse, so a removed file's number may be in use again within one tick. */
    if (stored && stored->birth_ns == out->birth_ns &&
        !(stored->flags & RECORD_REMOVED && out->links)) {
        out->flags = stored->flags;
        out->own_links = stored->own_links;
        memcpy(out->names, stored->names, sizeof(out->names));
    }
    pthread_mutex_unlock(&lock);
    return true;
}

static void note_removal(const struct record *file)
{
    size_t slot = removals++ % REMOVED_KEPT;
    struct record *oldest =
        find(&(struct record){.device = removed[slot].device, .inode = removed[slot].inode});
    if (oldest && oldest != file && oldest->flags & RECORD_REMOVED) {
        (void)tdelete(oldest, &tree, compare);
        free(oldest);
    }
    removed[slot].device = file->device;
    removed[slot].inode = file->inode;
}

void record_change(const struct record *file, unsigned set, unsigned clear, int more_own_links)
{
    pthread_mutex_lock(&lock);
    struct record *stored = find(file);
    if (!stored) {
        stored = xcalloc(1, sizeof(*stored));
        *stored = *file;
        if (!tsearch(stored, &tree, compare))
            abort();
    } else if (stored->birth_ns != file->birth_ns || stored->flags & RECORD_REMOVED) {
        *stored = *file;
    }
    stored->flags = (stored->flags & ~clear) | set;
    if (more_own_links)
        stored->own_links =
            (uint32_t)((int64_t)(stored->own_links ? stored->own_links : file->links) +
                       more_own_links);
    if (set & RECORD_REMOVED)
        note_removal(stored);
    pthread_mutex_unlock(&lock);
}

/* FNV-1a, without a trailing slash. It is never 0. */
static uint32_t hash_name(const char *name)
{
    uint32_t hash = 2166136261U;
    for (; *name && *name != '/'; name++)
        hash = (hash ^ (unsigned char)*name) * 16777619U;
    return hash | 1;
}

void record_add_name(const struct record *file, const char *name)
{
    pthread_mutex_lock(&lock);
    struct record *stored = find(file);
    if (stored) {
        memmove(stored->names + 1, stored->names, sizeof(stored->names) - sizeof(*stored->names));
        stored->names[0] = hash_name(name);
    }
    pthread_mutex_unlock(&lock);
}

bool record_was_renamed(const struct record *file, const char *name)
{
    for (size_t i = 0; i < RECORD_NAMES; i++)
        if (file->names[i] == hash_name(name))
            return false;
    return file->names[0] != 0;
}
