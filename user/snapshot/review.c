#include "snapshot/review.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "snapshot/journal.h"
#include "snapshot/prune.h"
#include "snapshot/scan.h"

static struct snapshot *choose(const snapshot_list *all, const char *name, const char *directory)
{
    struct snapshot *here = NULL;
    struct snapshot *elsewhere = NULL;
    VECTOR_FOR_EACH (snapshot, all) {
        /* A second `undo` must not take the first one back. */
        if (name ? strcmp(name, snapshot->name) != 0 : snapshot->state >= SNAPSHOT_UNDOING)
            continue;
        if (!path_covers(snapshot->workspace, directory))
            elsewhere = elsewhere ? elsewhere : snapshot;
        else if (!here || strlen(snapshot->workspace) > strlen(here->workspace))
            here = snapshot;
    }
    return here || !name ? here : elsewhere;
}

static bool is_suspect(void *journal, const char *path)
{
    return journal_names_task(journal, path);
}

/* The policy is not at hand, but what a task has written is no denied secret. */
static enum scan_choice choose_written(void *journal, const char *path, mode_t mode)
{
    return !S_ISDIR(mode) && journal_names_task(journal, path) ? SCAN_COPY : SCAN_COMPARE;
}

static int compare_with_now(struct review *review, struct error *error)
{
    struct snapshot *snapshot = review->snapshot;
    AUTO_CLOSE int fd = snapshot_open_journal(review->folder, snapshot, O_RDONLY);
    AUTO(journal_free) struct journal journal = {0};
    struct stat status = {0};
    journal.is_incomplete = fstat(fd, &status) < 0 || journal_read(fd, &journal) < 0 ||
                            journal.is_incomplete || !review->is_running;
    struct scan_options options = {.earlier = snapshot->before,
                                   .budget = PRUNE_MAX_BYTES,
                                   .choose = choose_written,
                                   .is_suspect = is_suspect,
                                   .context = &journal};
    struct scan_result now = {0};
    int result = scan_workspace(&review->packs, snapshot->workspace, &options, &now, error);
    review->new_uses = now.uses;
    if (result < 0)
        return result;
    snapshot->after = now.root;
    if ((result = changes_find(&review->packs, &snapshot->before, &now.root, &review->changes)) < 0)
        return error_set(error, -result, "cannot read the snapshot: %s", strerror(-result));
    /* What has changed since a killed launcher's last word may be anyone's. */
    int64_t last_ns = (status.st_mtim.tv_sec + 1) * INT64_C(1000000000) + status.st_mtim.tv_nsec;
    VECTOR_FOR_EACH (change, &review->changes)
        change->by = !review->is_running && change->after.ctime_ns > last_ns
                         ? BY_UNKNOWN
                         : journal_author_of(&journal, change);
    return 0;
}

static int find(const char *store, const char *name, const char *directory, struct review *out,
                struct error *error)
{
    snapshot_list_free(&out->all);
    int result = store_list(store, NULL, &out->all, error);
    if (result < 0 || (out->snapshot = choose(&out->all, name, directory)))
        return result;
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
        (result = out->folder = store_lock_folder(out->snapshot->folder, false, error)) < 0)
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
    if ((result = packs_begin(&out->packs)) == 0 && snapshot->state == SNAPSHOT_OPEN)
        return compare_with_now(out, error);
    if (result < 0 || (result = snapshot_load_changes(out->folder, snapshot, &out->changes)) < 0)
        return error_set(error, -result, "cannot open the snapshot in %s: %s", snapshot->folder,
                         strerror(-result));
    return 0;
}

void review_close(struct review *review)
{
    packs_close(&review->packs);
    changes_free(&review->changes);
    free(review->new_uses.items);
    if (review->snapshot)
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
