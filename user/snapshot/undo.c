#include "snapshot/undo.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"

void undo_leave(left_list *left, const char *path, const char *why)
{
    *VECTOR_PUSH(left) = (struct left_change){xstrdup(*path ? path : "."), xstrdup(why)};
}

static void left_list_free(left_list *list)
{
    VECTOR_FOR_EACH (left, list) {
        free(left->path);
        free(left->why);
    }
    free(list->items);
}

void undo_result_free(struct undo_result *result)
{
    changes_free(&result->plan);
    left_list_free(&result->left);
    free(result->name);
}

bool undo_is_counted(const struct change *step)
{
    return !change_is_implied(step) &&
           !(S_ISDIR(step->before.mode) && step->before.mode == step->after.mode);
}

static size_t count_steps(const change_list *plan)
{
    size_t count = 0;
    VECTOR_FOR_EACH (step, plan)
        count += undo_is_counted(step);
    return count;
}

static bool runs_in(const struct snapshot *other, const char *workspace)
{
    if (other->state != SNAPSHOT_OPEN ||
        (!path_covers(other->workspace, workspace) && !path_covers(workspace, other->workspace)))
        return false;
    AUTO_CLOSE int folder = open(other->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return snapshot_is_running(folder, other);
}

static int refuse_if_running(const struct review *review, struct error *error)
{
    VECTOR_FOR_EACH (other, &review->all)
        if (runs_in(other, review->snapshot->workspace))
            return error_set(error, EBUSY,
                             "the sandbox %s is still running here; end it with 'bpfsbx kill %s'",
                             other->name, other->name);
    return 0;
}

static int carry_out(struct review *review, struct snapshot *record, const change_list *plan,
                     left_list *left, size_t *restored)
{
    *restored += undo_apply(&review->packs, record, plan, left);
    record->state = SNAPSHOT_UNDONE;
    return snapshot_save(review->folder, record, NULL);
}

/* What it cannot finish shows again in the plan that follows. */
static int resume(struct review *review, struct undo_result *out)
{
    VECTOR_FOR_EACH (record, &review->all) {
        if (record->state != SNAPSHOT_UNDOING ||
            strcmp(record->workspace, review->snapshot->workspace) != 0)
            continue;
        AUTO(changes_free) change_list plan = {0};
        AUTO(left_list_free) left_list left = {0};
        int result = snapshot_load_changes(review->folder, record, &plan);
        if (result < 0 || (result = carry_out(review, record, &plan, &left, &out->restored)) < 0)
            return result;
        free(out->name);
        out->name = xstrdup(record->name);
    }
    return 0;
}

static int record_and_apply(struct review *review, struct undo_result *out)
{
    AUTO(snapshot_free)
    struct snapshot record = {.workspace = xstrdup(review->snapshot->workspace),
                              .state = SNAPSHOT_UNDOING};
    int result = packs_keep(&review->packs);
    if (result < 0 || (result = snapshot_create(review->folder, &record)) < 0)
        return result;
    record.name = xasprintf("undo-%08" PRIx32, (uint32_t)record.id);
    snapshot_need_packs(review->folder, &record, &review->snapshot->packs);
    snapshot_need_packs(review->folder, &record, &review->new_uses);
    secrets_copy(&record.secrets, &review->snapshot->secrets);
    /* What it records is about to be destroyed. */
    if ((result = snapshot_save(review->folder, &record, &out->plan)) < 0 ||
        (result = snapshot_sync(review->folder, &record)) < 0) {
        (void)snapshot_remove(review->folder, record.id);
        return result;
    }
    free(out->name);
    out->name = xstrdup(record.name);
    return carry_out(review, &record, &out->plan, &out->left, &out->restored);
}

int undo_run(struct review *review, const struct undo_options *options, struct undo_result *out,
             struct error *error)
{
    int result = refuse_if_running(review, error);
    if (result < 0)
        return result;
    if (!options->is_dry_run && (result = resume(review, out)) < 0)
        return error_set(error, -result, "cannot finish an earlier undo: %s", strerror(-result));
    if (!review->packs.new_id && (result = packs_begin(&review->packs)) < 0)
        return error_set(error, -result, "cannot write in %s: %s", review->snapshot->folder,
                         strerror(-result));
    if ((result = undo_plan(review, options, out, error)) < 0)
        return result;
    if (options->is_dry_run)
        out->restored = count_steps(&out->plan);
    if (!options->is_dry_run && out->plan.count && (result = record_and_apply(review, out)) < 0)
        return error_set(error, -result, "cannot record the undo in %s: %s",
                         review->snapshot->folder, strerror(-result));
    return 0;
}
