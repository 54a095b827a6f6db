#include "snapshot/recorder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "snapshot/authors.h"
#include "snapshot/open_files.h"
#include "snapshot/overview.h"
#include "snapshot/prune.h"
#include "snapshot/scan.h"
#include "snapshot/unlisted.h"
#include "snapshot/watches.h"

enum {
    SETTLE_AFTER_MS = 1000
};

struct recorder {
    const char *store;
    struct snapshot snapshot;
    struct journal journal;
    struct watches watches;
    uint64_t tended_size; /* of the journal */
    uint64_t settle_ms;   /* when to settle it unless it grows, or 0 */
};

static void on_directory(void *context, const char *path, int fd)
{
    watches_add(&((struct recorder *)context)->watches, path, fd);
}

/* Starts from the latest scan. A pack that is mostly out of date is let go, so it can be pruned. */
static int choose_earlier(const struct recorder *recorder, int folder, struct entry *root,
                          pack_uses *retired, struct error *error)
{
    AUTO(snapshot_list_free) snapshot_list others = {0};
    int result = store_list(recorder->store, path_name(recorder->snapshot.folder), &others, error);
    VECTOR_FOR_EACH (other, &others) {
        if (!other->before.mode || !snapshot_is_whole(folder, other))
            continue;
        *root = other->after.mode ? other->after : other->before;
        VECTOR_FOR_EACH (use, &other->latest_uses)
            if ((int64_t)use->bytes < pack_size(folder, use->pack) / 4)
                *VECTOR_PUSH(retired) = *use;
        break;
    }
    return result;
}

static int explain(const struct recorder *recorder, int result, struct error *error)
{
    return error_set(error, -result, "cannot write the snapshot in %s: %s",
                     recorder->snapshot.folder, strerror(-result));
}

static int scan(struct recorder *recorder, struct packs *packs, const struct scan_options *options,
                struct entry *root, struct error *error)
{
    struct snapshot *snapshot = &recorder->snapshot;
    int result = packs_begin(packs);
    if (result < 0)
        return explain(recorder, result, error);
    struct scan_result found = {0};
    result = scan_workspace(packs, snapshot->workspace, options, &found, error);
    free(snapshot->latest_uses.items);
    snapshot->latest_uses = found.uses;
    if (result < 0)
        return result;
    if ((result = packs_keep(packs)) < 0)
        return explain(recorder, result, error);
    *root = found.root;
    snapshot_need_packs(packs->directory, snapshot, &found.uses);
    return 0;
}

static int record_start(struct recorder *recorder, int folder, int progress, struct error *error)
{
    struct snapshot *snapshot = &recorder->snapshot;
    int result = snapshot_create(folder, snapshot);
    if (result < 0 || (result = snapshot_open_journal(folder, snapshot, O_RDWR | O_CREAT)) < 0 ||
        (result = journal_begin(&recorder->journal, result)) < 0)
        return explain(recorder, result, error);
    if (flock(recorder->journal.fd, LOCK_EX) < 0)
        return explain(recorder, -errno, error);
    watches_open(&recorder->watches, snapshot->workspace, &recorder->journal);
    AUTO(packs_close) struct packs packs = {.directory = folder};
    pack_uses retired = {0};
    struct scan_options options = {.retired = &retired,
                                   .budget = PRUNE_MAX_BYTES,
                                   .must_be_whole = true,
                                   .secrets = &snapshot->secrets,
                                   .progress = progress,
                                   .on_directory = on_directory,
                                   .context = recorder};
    if ((result = choose_earlier(recorder, folder, &options.earlier, &retired, error)) == 0)
        result = scan(recorder, &packs, &options, &snapshot->before, error);
    free(retired.items);
    if (result == 0 && (result = snapshot_save(folder, snapshot, NULL)) < 0)
        return explain(recorder, result, error);
    return result;
}

static void recorder_free(struct recorder *recorder)
{
    watches_close(&recorder->watches);
    close_fd(&recorder->journal.fd);
    buffer_free(&recorder->journal.pending);
    snapshot_free(&recorder->snapshot);
    free(recorder);
}

struct recorder *recorder_begin(const struct policy *policy, const char *name, int progress,
                                struct error *error)
{
    struct recorder *recorder = xcalloc(1, sizeof(*recorder));
    *recorder = (struct recorder){
        .store = policy->snapshot_store,
        .snapshot = {.folder = store_folder_of(policy->snapshot_store, policy->workspace),
                     .name = xstrdup(name),
                     .workspace = xstrdup(policy->workspace)},
        .journal.fd = -1};
    secrets_add(&recorder->snapshot.secrets, policy);
    /* Here too, since a launcher that is killed never prunes. */
    struct error ignored;
    (void)prune_to_bounds(recorder->store, 0, &ignored);
    AUTO_CLOSE int folder = store_lock_folder(recorder->snapshot.folder, STORE_MAKE, error);
    if (folder >= 0 && record_start(recorder, folder, progress, error) == 0)
        return recorder;
    close_fd(&folder);
    recorder_discard(recorder);
    return NULL;
}

void recorder_discard(struct recorder *recorder)
{
    if (recorder->snapshot.id)
        prune_one(recorder->store, &recorder->snapshot);
    recorder_free(recorder);
}

void recorder_update(struct recorder *recorder, const struct policy *policy)
{
    struct snapshot *snapshot = &recorder->snapshot;
    size_t known = snapshot->secrets.rules.files.count;
    secrets_add(&snapshot->secrets, policy);
    if (snapshot->secrets.rules.files.count == known)
        return;
    struct error error;
    AUTO_CLOSE int folder = store_lock_folder(snapshot->folder, STORE_WAIT, &error);
    if (folder < 0 || snapshot_save(folder, snapshot, NULL) < 0)
        report("cannot note the new denials in %s", snapshot->folder);
}

static void add_path(struct recorder *recorder, enum journal_kind kind, const char *path)
{
    const char *below = path ? path_below(recorder->snapshot.workspace, path) : NULL;
    if (below)
        journal_add(&recorder->journal, kind, below);
    /* The engine could not tell the start of the path. */
    else if (path && text_starts_with(path, "/.../"))
        recorder_note_lost(recorder);
}

void recorder_note(struct recorder *recorder, const struct decision *decision)
{
    static const enum journal_kind kinds[OP_COUNT][2] = {
        [OP_WRITE] = {TASK_OPENED},
        [OP_CREATE] = {TASK_CREATED},
        [OP_REMOVE] = {TASK_REMOVED},
        [OP_ATTR] = {TASK_TOUCHED},
        [OP_RENAME] = {TASK_MOVED_FROM, TASK_MOVED_TO},
        [OP_LINK] = {TASK_TOUCHED, TASK_CREATED},
    };
    if (decision->verdict == VERDICT_DENY || !kinds[decision->op][0])
        return;
    add_path(recorder, decision->is_truncation ? TASK_TOUCHED : kinds[decision->op][0],
             decision->target);
    if (kinds[decision->op][1])
        add_path(recorder, kinds[decision->op][1], decision->other);
}

void recorder_note_lost(struct recorder *recorder)
{
    journal_add(&recorder->journal, LOST_TASK_EVENTS, "");
}

int recorder_fd(const struct recorder *recorder)
{
    return recorder->watches.fd;
}

void recorder_drain(struct recorder *recorder)
{
    watches_drain(&recorder->watches);
}

static void settle_if_quiet(struct recorder *recorder)
{
    AUTO(string_list_free) string_list open_files = {0};
    open_files_list(recorder->snapshot.workspace, &open_files);
    /* After that, since a file may have been closed just before it was looked for. */
    recorder_drain(recorder);
    if (recorder->journal.size != recorder->tended_size)
        return;
    journal_add(&recorder->journal, SETTLED, "");
    VECTOR_FOR_EACH (path, &open_files)
        journal_add(&recorder->journal, STILL_OPEN, *path);
    recorder->tended_size = recorder->journal.size;
    recorder->settle_ms = 0;
}

int recorder_tend(struct recorder *recorder)
{
    if (recorder->journal.size == recorder->tended_size && recorder->settle_ms &&
        !clock_until(recorder->settle_ms))
        settle_if_quiet(recorder);
    if (recorder->journal.size != recorder->tended_size)
        recorder->settle_ms = clock_now_ms() + SETTLE_AFTER_MS;
    recorder->tended_size = recorder->journal.size;
    journal_flush(&recorder->journal);
    return recorder->settle_ms ? clock_until(recorder->settle_ms) : -1;
}

static int record_end(struct recorder *recorder, bool is_quiet, struct error *error)
{
    struct snapshot *snapshot = &recorder->snapshot;
    AUTO_CLOSE int folder = store_lock_folder(snapshot->folder, STORE_WAIT, error);
    if (folder < 0)
        return folder;
    AUTO(authors_free) struct authors authors = {0};
    recorder_drain(recorder);
    journal_flush(&recorder->journal);
    uint64_t size_read = recorder->journal.size;
    authors_read(recorder->journal.fd, &authors);
    authors.is_incomplete |= recorder->journal.has_failed;
    AUTO(packs_close) struct packs packs = {.directory = folder};
    struct scan_options options = {.earlier = snapshot->before,
                                   .secrets = &snapshot->secrets,
                                   .budget = SCAN_LATER_BUDGET,
                                   .progress = is_quiet ? -1 : STDERR_FILENO,
                                   .is_suspect = authors_suspect,
                                   .context = &authors};
    int result = scan(recorder, &packs, &options, &snapshot->after, error);
    if (result < 0)
        return result;
    /* What the user saved during the scan may be in it. */
    recorder_drain(recorder);
    journal_flush(&recorder->journal);
    if (recorder->journal.size != size_read)
        authors_read(recorder->journal.fd, &authors);
    authors.is_incomplete |= recorder->journal.has_failed;
    AUTO(changes_free) change_list changes = {0};
    result = changes_find(&packs, &snapshot->before, &snapshot->after, &changes);
    if (result == 0)
        result =
            unlisted_add_changes(&packs, &authors, &snapshot->before, &snapshot->after, &changes);
    authors_assign(&authors, &changes);
    snapshot->state = SNAPSHOT_ENDED;
    if (result < 0 || (result = snapshot_save(folder, snapshot, &changes)) < 0)
        return explain(recorder, result, error);
    /* A terminal can block, and must not keep other runs waiting. */
    packs_withdraw(&packs);
    (void)flock(folder, LOCK_UN);
    if (!is_quiet)
        overview_report(&packs, snapshot, &changes);
    return 0;
}

void recorder_end(struct recorder *recorder, bool is_quiet)
{
    struct error error;
    if (record_end(recorder, is_quiet, &error) < 0)
        report("%s; diff and undo will compare the snapshot with the workspace as it is then",
               error.text);
    if (prune_to_bounds(recorder->store, recorder->snapshot.id, &error) < 0)
        report("%s", error.text);
    recorder_free(recorder);
}
