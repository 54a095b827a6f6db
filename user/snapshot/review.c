#include "snapshot/review.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "snapshot/authors.h"
#include "snapshot/scan.h"
#include "snapshot/unlisted.h"

static struct snapshot *choose(const snapshot_list *all, const char *name, const char *directory)
{
    struct snapshot *elsewhere = NULL;
    VECTOR_FOR_EACH (snapshot, all) {
        /* A second `undo` must not take the first one back. */
        if (name ? strcmp(name, snapshot->name) != 0 : snapshot->state >= SNAPSHOT_UNDOING)
            continue;
        if (path_covers(snapshot->workspace, directory))
            return snapshot;
        elsewhere = elsewhere ? elsewhere : snapshot;
    }
    return name ? elsewhere : NULL;
}

static int compare_with_now(struct review *review, struct error *error)
{
    struct snapshot *snapshot = review->snapshot;
    AUTO_CLOSE int journal = snapshot_open_journal(review->folder, snapshot, O_RDONLY);
    AUTO(authors_free) struct authors authors = {0};
    authors_read(journal, &authors);
    struct scan_options options = {.earlier = snapshot->before,
                                   .secrets = &snapshot->secrets,
                                   .budget = SCAN_LATER_BUDGET,
                                   .progress = STDERR_FILENO,
                                   .is_suspect = authors_suspect,
                                   .context = &authors};
    struct scan_result now = {0};
    int result = scan_workspace(&review->packs, snapshot->workspace, &options, &now, error);
    review->new_uses = now.uses;
    if (result < 0)
        return result;
    snapshot->after = now.root;
    if ((result = changes_find(&review->packs, &snapshot->before, &now.root, &review->changes)) <
            0 ||
        (result = unlisted_add_changes(&review->packs, &authors, &snapshot->before, &now.root,
                                       &review->changes)) < 0)
        return error_set(error, -result, "cannot read the snapshot: %s", strerror(-result));
    /* Again, for what a running task changed during the scan. */
    if (review->is_running)
        authors_read(journal, &authors);
    authors.is_incomplete |= !review->is_running;
    authors_assign(&authors, &review->changes);
    /* What has changed since a killed launcher's last word may be anyone's. */
    struct stat status = {0};
    (void)fstat(journal, &status);
    int64_t last_ns = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
    VECTOR_FOR_EACH (change, &review->changes)
        if (!review->is_running && change->after.ctime_ns > last_ns)
            change->by = BY_UNKNOWN;
    return 0;
}

/* For a damaged snapshot, whose workspace only its folder's name tells. */
static bool may_cover(const char *store, const struct snapshot *snapshot, const char *directory)
{
    for (const char *end = directory; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *workspace = xstrndup(directory, (size_t)(end - directory));
        AUTO_FREE char *folder = store_folder_of(store, workspace);
        if (!strcmp(folder, snapshot->folder))
            return true;
    }
    return false;
}

/* An older run must not be taken for the latest. */
static int check_latest(const char *store, const char *directory, const struct review *review,
                        struct error *error)
{
    for (const struct snapshot *newer = review->all.items; newer < review->snapshot; newer++)
        if (newer->state == SNAPSHOT_DAMAGED && (!strcmp(newer->folder, review->snapshot->folder) ||
                                                 may_cover(store, newer, directory)))
            return error_set(error, EBADMSG,
                             "the latest snapshot in %s is damaged; name an earlier one",
                             newer->folder);
    return 0;
}

static int find(const char *store, const char *name, const char *directory, struct review *out,
                struct error *error)
{
    snapshot_list_free(&out->all);
    int result = store_list(store, NULL, &out->all, error);
    out->snapshot = result < 0 ? NULL : choose(&out->all, name, directory);
    if (result < 0 || out->snapshot)
        return result < 0 || name ? result : check_latest(store, directory, out, error);
    if (name)
        return error_set(error, ENOENT, "there is no snapshot called %s; see 'bpfsbx snapshots'",
                         name);
    return error_set(error, ENOENT, "%s has no snapshot; run with --snapshot to take one",
                     directory);
}

int review_open(const char *store, const char *name, const char *directory, struct review *out,
                struct error *error)
{
    *out = (struct review){.folder = -1};
    int result = find(store, name, directory, out, error);
    if (result < 0 ||
        (result = out->folder = store_lock_folder(out->snapshot->folder, STORE_WAIT, error)) < 0)
        return result;
    /* Again, since its run may have ended during the wait for the lock. */
    AUTO_FREE char *locked = xstrdup(out->snapshot->folder);
    if ((result = find(store, name, directory, out, error)) < 0)
        return result;
    const struct snapshot *snapshot = out->snapshot;
    if (strcmp(locked, snapshot->folder) != 0)
        return error_set(error, EAGAIN, "the snapshots changed meanwhile; try again");
    if (!snapshot_is_whole(out->folder, snapshot))
        return error_set(error, EBADMSG,
                         "the snapshot %s is damaged: a pack in %s is missing or cut",
                         snapshot->name, snapshot->folder);
    out->packs.directory = out->folder;
    out->is_running = snapshot_is_running(out->folder, snapshot);
    bool is_open = snapshot->state == SNAPSHOT_OPEN;
    result = is_open ? packs_begin(&out->packs)
                     : snapshot_load_changes(out->folder, snapshot, &out->changes);
    if (result < 0)
        return error_set(error, -result, "cannot open the snapshot in %s: %s", snapshot->folder,
                         strerror(-result));
    return is_open ? compare_with_now(out, error) : 0;
}

void review_unlock(struct review *review)
{
    packs_withdraw(&review->packs);
    (void)flock(review->folder, LOCK_UN);
}

void review_close(struct review *review)
{
    packs_close(&review->packs);
    changes_free(&review->changes);
    free(review->new_uses.items);
    if (review->folder > 0)
        close_fd(&review->folder);
    snapshot_list_free(&review->all);
    *review = (struct review){0};
}

bool review_selects(const string_list *paths, const char *path)
{
    VECTOR_FOR_EACH (selected, paths)
        if (!**selected || path_covers(*selected, path))
            return true;
    return !paths->count;
}
