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

static bool remove_unless_busy(const char *store, const struct snapshot *snapshot)
{
    struct error ignored;
    AUTO_CLOSE int folder = store_lock_folder(snapshot->folder, false, &ignored);
    if (folder < 0 || snapshot->state == SNAPSHOT_UNDOING ||
        snapshot_is_running(folder, snapshot) || snapshot_remove(folder, snapshot->id) < 0)
        return false;
    sweep(store, snapshot->folder, folder);
    return true;
}

int prune_store(const char *store, bool keeps_one, struct error *error)
{
    AUTO(snapshot_list_free) snapshot_list all = {0};
    int result = store_list(store, NULL, &all, error);
    if (result < 0)
        return result;
    uint64_t total = 0;
    int removed = 0;
    VECTOR_FOR_EACH (snapshot, &all) {
        int newer = 0;
        for (const struct snapshot *other = all.items; other < snapshot; other++)
            newer += !strcmp(other->folder, snapshot->folder);
        bool is_spare = newer >= (keeps_one ? 1 : PRUNE_MAX_SNAPSHOTS) ||
                        (keeps_one && access(snapshot->workspace, F_OK) < 0 && errno == ENOENT);
        total += is_spare ? 0 : prune_size_of(&all, snapshot);
        if (is_spare || (total > PRUNE_MAX_BYTES && snapshot != all.items))
            removed += remove_unless_busy(store, snapshot);
    }
    return removed;
}
