#include "snapshot/prune.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

static bool is_needed(const struct snapshot *first, const struct snapshot *end, const char *folder,
                      uint64_t pack)
{
    for (const struct snapshot *snapshot = first; snapshot < end; snapshot++)
        for (size_t i = 0; !strcmp(snapshot->folder, folder) && i < snapshot->packs.count; i++)
            if (snapshot->packs.items[i].pack == pack)
                return true;
    return false;
}

uint64_t prune_size_of(const snapshot_list *newest_first, const struct snapshot *snapshot)
{
    static const char *const files[] = {"snapshot.json", "journal", "changes"};
    uint64_t size = 0;
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        AUTO_FREE char *path =
            xasprintf("%s/%" PRIu64 "/%s", snapshot->folder, snapshot->id, files[i]);
        struct stat status;
        size += stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
    }
    VECTOR_FOR_EACH (use, &snapshot->packs)
        if (!is_needed(newest_first->items, snapshot, snapshot->folder, use->pack))
            size += use->bytes;
    return size;
}

/* Under the lock, and from a new list, since another launcher may have added a snapshot. */
static void sweep(const char *store, const char *folder, int fd)
{
    AUTO(snapshot_list_free) snapshot_list left = {0};
    AUTO(string_list_free) string_list names = {0};
    struct error ignored;
    if (store_list(store, path_name(folder), &left, &ignored) < 0)
        return;
    (void)tree_list(fd, ".", &names);
    VECTOR_FOR_EACH (name, &names) {
        uint64_t id = strtoull(*name, NULL, 10);
        bool is_listed = false;
        VECTOR_FOR_EACH (snapshot, &left)
            is_listed |= snapshot->id == id;
        if (text_ends_with(*name, ".pack")) {
            if (!is_needed(left.items, left.items + left.count, folder, id))
                (void)unlinkat(fd, *name, 0);
        } else if (id && !is_listed) {
            (void)snapshot_remove(fd, id);
        }
    }
    (void)rmdir(folder);
}

static bool remove_unless_busy(const char *store, const struct snapshot *snapshot,
                               enum store_locking locking)
{
    struct error ignored;
    AUTO_CLOSE int folder = store_lock_folder(snapshot->folder, locking, &ignored);
    if (folder < 0 || snapshot->state == SNAPSHOT_UNDOING ||
        snapshot_is_running(folder, snapshot) || snapshot_remove(folder, snapshot->id) < 0)
        return false;
    sweep(store, snapshot->folder, folder);
    return true;
}

void prune_one(const char *store, const struct snapshot *snapshot)
{
    struct error ignored;
    AUTO_CLOSE int folder = store_lock_folder(snapshot->folder, STORE_WAIT, &ignored);
    if (folder >= 0 && snapshot_remove(folder, snapshot->id) == 0)
        sweep(store, snapshot->folder, folder);
}

/* A scan that was killed leaves a pack, and perhaps no snapshot whose removal would sweep it. */
static void sweep_after_kills(const char *store, const snapshot_list *all)
{
    AUTO(string_list_free) string_list names = {0};
    (void)tree_list(AT_FDCWD, store, &names);
    VECTOR_FOR_EACH (name, &names) {
        AUTO_FREE char *folder = path_join(store, *name);
        AUTO_FREE char *unfinished = path_join(folder, PACK_UNFINISHED);
        bool is_used = false;
        VECTOR_FOR_EACH (snapshot, all)
            is_used |= !strcmp(snapshot->folder, folder);
        if (is_used && access(unfinished, F_OK) < 0)
            continue;
        struct error ignored;
        AUTO_CLOSE int fd = store_lock_folder(folder, STORE_TRY, &ignored);
        if (fd >= 0)
            sweep(store, folder, fd);
    }
}

static bool is_run(const struct snapshot *snapshot)
{
    return snapshot->state == SNAPSHOT_OPEN || snapshot->state == SNAPSHOT_ENDED;
}

/* An undo may have taken back only part of a run, so its record does not replace the run. */
static int count_newer(const snapshot_list *all, const struct snapshot *snapshot)
{
    int newer = 0;
    for (const struct snapshot *other = all->items; other < snapshot; other++)
        newer += !strcmp(other->folder, snapshot->folder) && other->state != SNAPSHOT_DAMAGED &&
                 (is_run(other) || !is_run(snapshot));
    return newer;
}

int prune_to_bounds(const char *store, uint64_t spared, struct error *error)
{
    AUTO(snapshot_list_free) snapshot_list all = {0};
    int removed = store_list(store, NULL, &all, error);
    if (removed < 0)
        return removed;
    uint64_t total = 0;
    bool has_run = false;
    VECTOR_FOR_EACH (snapshot, &all) {
        bool is_newest = snapshot == all.items || (is_run(snapshot) && !has_run);
        has_run |= is_run(snapshot);
        bool is_surplus = count_newer(&all, snapshot) >= PRUNE_MAX_SNAPSHOTS;
        total += is_surplus ? 0 : prune_size_of(&all, snapshot);
        /* A run does not wait for another workspace's scan; the next one prunes instead. */
        if ((is_surplus || total > PRUNE_MAX_BYTES) && !is_newest && snapshot->id != spared)
            removed += remove_unless_busy(store, snapshot, STORE_TRY);
    }
    sweep_after_kills(store, &all);
    return removed;
}

int prune_to_latest(const char *store, struct error *error)
{
    AUTO(snapshot_list_free) snapshot_list all = {0};
    int removed = store_list(store, NULL, &all, error);
    if (removed < 0)
        return removed;
    VECTOR_FOR_EACH (snapshot, &all)
        if (count_newer(&all, snapshot) ||
            (access(snapshot->workspace, F_OK) < 0 && errno == ENOENT))
            removed += remove_unless_busy(store, snapshot, STORE_WAIT);
    sweep_after_kills(store, &all);
    return removed;
}
