#include "snapshot/recorder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/file_verdict.h"
#include "snapshot/overview.h"
#include "snapshot/prune.h"
#include "snapshot/scan.h"
#include "snapshot/watches.h"

/* A task could otherwise fill the disk twice over. What does not fit is listed, but not shown. */
#define END_BUDGET (UINT64_C(2) << 30)

struct recorder {
    const struct policy *policy;
    bool has_denials; /* else no path need be judged */
    struct snapshot snapshot;
    struct journal_writer writer;
    struct watches watches;
    struct journal journal; /* read back at the end */
};

static enum scan_choice choose(void *context, const char *path, mode_t mode)
{
    const struct recorder *recorder = context;
    if (!recorder->has_denials || !*path)
        return SCAN_COPY;
    AUTO_FREE char *whole = path_join(recorder->policy->workspace, path);
    const struct file_rule *rule =
        file_check(recorder->policy, FILE_OP_READ, &(struct file_facts){.path = whole}).rule;
    bool is_denied = rule && rule->effects & FILE_DENY && !(S_ISDIR(mode) && rule->except.count);
    return is_denied ? SCAN_CLOSED : SCAN_COPY;
}

static bool is_suspect(void *context, const char *path)
{
    return journal_names_task(&((const struct recorder *)context)->journal, path);
}

static void on_directory(void *context, const char *path, int fd)
{
    watches_add(&((struct recorder *)context)->watches, path, fd);
}

/* Starts from the latest scan. A pack that is mostly out of date is let go, so it can be pruned. */
static int choose_earlier(const struct recorder *recorder, int folder, struct entry *root,
                          pack_uses *retired, struct error *error)
{
    AUTO(snapshot_list_free) snapshot_list others = {0};
    int result = store_list(recorder->policy->snapshot_store, path_name(recorder->snapshot.folder),
                            &others, error);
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
    if ((result = packs_keep(packs, false)) < 0)
        return explain(recorder, result, error);
    *root = found.root;
    snapshot_need_packs(packs->directory, snapshot, &found.uses);
    return 0;
}

static int record_start(struct recorder *recorder, int folder, struct error *error)
{
    struct snapshot *snapshot = &recorder->snapshot;
    int result = snapshot_create(folder, snapshot);
    if (result < 0 || (result = recorder->writer.fd = snapshot_open_journal(
                           folder, snapshot, O_RDWR | O_CREAT | O_APPEND)) < 0)
        return explain(recorder, result, error);
    if (flock(recorder->writer.fd, LOCK_EX) < 0)
        return explain(recorder, -errno, error);
    watches_open(&recorder->watches, snapshot->workspace, &recorder->writer);
    AUTO(packs_close) struct packs packs = {.directory = folder};
    pack_uses retired = {0};
    struct scan_options options = {.retired = &retired,
                                   .budget = PRUNE_MAX_BYTES,
                                   .must_be_whole = true,
                                   .choose = choose,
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
    close_fd(&recorder->writer.fd);
    buffer_free(&recorder->writer.pending);
    journal_free(&recorder->journal);
    snapshot_free(&recorder->snapshot);
    free(recorder);
}

struct recorder *recorder_begin(const struct policy *policy, const char *name, struct error *error)
{
    struct recorder *recorder = xcalloc(1, sizeof(*recorder));
    *recorder = (struct recorder){
        .policy = policy,
        .snapshot = {.folder = store_folder_of(policy->snapshot_store, policy->workspace),
                     .name = xstrdup(name),
                     .workspace = xstrdup(policy->workspace)},
        .writer.fd = -1};
    VECTOR_FOR_EACH (rule, &policy->files)
        recorder->has_denials |= (rule->effects & FILE_DENY) != 0;
    AUTO_CLOSE int folder = store_lock_folder(recorder->snapshot.folder, true, error);
    if (folder >= 0 && record_start(recorder, folder, error) == 0)
        return recorder;
    if (recorder->snapshot.id)
        (void)snapshot_remove(folder, recorder->snapshot.id);
    recorder_free(recorder);
    return NULL;
}

static void add_path(struct recorder *recorder, enum journal_kind kind, const char *path)
{
    const char *below = path ? path_below(recorder->snapshot.workspace, path) : NULL;
    if (below)
        journal_add(&recorder->writer, kind, below);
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
    add_path(recorder, kinds[decision->op][0], decision->target);
    if (kinds[decision->op][1])
        add_path(recorder, kinds[decision->op][1], decision->other);
}

void recorder_note_lost(struct recorder *recorder)
{
    journal_add(&recorder->writer, LOST_TASK_EVENTS, "");
}

int recorder_fd(const struct recorder *recorder)
{
    return recorder->watches.fd;
}

void recorder_tend(struct recorder *recorder, bool is_readable)
{
    if (is_readable)
        watches_drain(&recorder->watches);
    journal_flush(&recorder->writer);
}

static int record_end(struct recorder *recorder, bool summarizes, struct error *error)
{
    struct snapshot *snapshot = &recorder->snapshot;
    AUTO_CLOSE int folder = store_lock_folder(snapshot->folder, false, error);
    if (folder < 0)
        return folder;
    recorder_tend(recorder, true);
    int result = journal_read(recorder->writer.fd, &recorder->journal);
    recorder->journal.is_incomplete |= result < 0 || recorder->writer.has_failed;
    AUTO(packs_close) struct packs packs = {.directory = folder};
    struct scan_options options = {.earlier = snapshot->before,
                                   .budget = END_BUDGET,
                                   .choose = choose,
                                   .is_suspect = is_suspect,
                                   .context = recorder};
    AUTO(changes_free) change_list changes = {0};
    if ((result = scan(recorder, &packs, &options, &snapshot->after, error)) < 0)
        return result;
    result = changes_find(&packs, &snapshot->before, &snapshot->after, &changes);
    VECTOR_FOR_EACH (change, &changes)
        change->by = journal_author_of(&recorder->journal, change);
    snapshot->state = SNAPSHOT_ENDED;
    if (result < 0 || (result = snapshot_save(folder, snapshot, &changes)) < 0)
        return explain(recorder, result, error);
    if (summarizes)
        overview_report(&packs, snapshot, &changes);
    return 0;
}

void recorder_end(struct recorder *recorder, bool summarizes)
{
    struct error error;
    if (record_end(recorder, summarizes, &error) < 0)
        report("%s; diff and undo will compare the snapshot with the workspace as it is then",
               error.text);
    if (prune_store(recorder->policy->snapshot_store, false, &error) < 0)
        report("%s", error.text);
    recorder_free(recorder);
}
