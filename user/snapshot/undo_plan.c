/* Deciding what an undo puts back, from the run's changes and the workspace as it is now. */
#include <string.h>

#include "base/cleanup.h"
#include "base/hash_table.h"
#include "snapshot/directory.h"
#include "snapshot/folds.h"
#include "snapshot/prune.h"
#include "snapshot/scan.h"
#include "snapshot/undo.h"

struct level {
    struct extent read_from;
    struct directory listing;
};

struct planner {
    struct review *review;
    const struct undo_options *options;
    struct undo_result *out;
    struct entry now;
    VECTOR(struct level) levels; /* the directory last looked in, at each depth */
    int failure;                 /* to read one of those */
    string_list differing_gits;  /* each .git that the plan leaves other than it was */
};

static void planner_free(struct planner *planner)
{
    VECTOR_FOR_EACH (level, &planner->levels)
        directory_free(&level->listing);
    free(planner->levels.items);
    string_list_free(&planner->differing_gits);
}

static bool is_wanted(const struct planner *planner, const struct change *change)
{
    return change && change->by != BY_OUTSIDE &&
           review_selects(planner->options->paths, change->path);
}

static bool is_suspect(void *context, const char *path)
{
    const struct planner *planner = context;
    return is_wanted(planner, changes_lookup(&planner->review->changes, path));
}

static char *parent_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return xstrndup(path, slash ? (size_t)(slash - path) : 0);
}

static struct entry find_now(struct planner *planner, const char *path)
{
    struct entry found = planner->now;
    AUTO_FREE char *parts = xstrdup(path);
    size_t depth = 0;
    for (char *rest = *path ? parts : NULL; rest; depth++) {
        if (!S_ISDIR(found.mode) || !found.content.size)
            return (struct entry){0};
        if (depth == planner->levels.count)
            (void)VECTOR_PUSH(&planner->levels);
        struct level *level = &planner->levels.items[depth];
        if (!extent_is_same(&level->read_from, &found.content)) {
            int result = directory_open(&planner->review->packs, &found, &level->listing);
            planner->failure = result < 0 ? result : planner->failure;
            level->read_from = found.content;
        }
        found = directory_find(&level->listing, strsep(&rest, "/"));
    }
    return found;
}

static const char *why_leave(const struct planner *planner, const struct change *change,
                             const struct entry *now)
{
    if ((change->before.flags | change->after.flags | now->flags) & ENTRY_CLOSED)
        return "the policy denied it, so the snapshot does not hold it";
    if (!entry_is_recorded(&change->before))
        return "the snapshot does not hold it";
    if (!entry_is_recorded(now))
        return "it is unreadable, too large or too deep to record first; remove it, then use "
               "--force";
    if (planner->options->force)
        return NULL;
    /* Making a directory again, or setting its mode, destroys nothing. */
    bool is_only_directory =
        S_ISDIR(change->before.mode) && (!change->after.mode || S_ISDIR(change->after.mode));
    if (change->by == BY_BOTH && !is_only_directory)
        return "it was changed outside too; --force takes it back";
    if (change->by == BY_UNKNOWN)
        return "who changed it is not known; --force takes it back";
    return entries_match(&planner->review->packs, now, &change->after)
               ? NULL
               : "it has changed since the run; --force takes it back";
}

static void add_step(change_list *plan, const char *path, const struct entry *now,
                     const struct entry *wanted)
{
    *VECTOR_PUSH(plan) = (struct change){xstrdup(path), *now, *wanted, BY_TASK};
}

/* An undo's own record has no scans, so for that it takes after the workspace. */
static struct entry directory_as_it_was(struct planner *planner, const char *path)
{
    struct entry found = planner->review->snapshot->before;
    AUTO(directory_free) struct directory listing = {0};
    AUTO_FREE char *parts = xstrdup(path);
    for (char *rest = parts; rest;) {
        (void)directory_open(&planner->review->packs, &found, &listing);
        found = directory_find(&listing, strsep(&rest, "/"));
    }
    return S_ISDIR(found.mode) ? found : planner->now;
}

/*
 * Makes sure that the directory will be there, and can be written. One that must be opened for
 * that gets a step too, so that its mode is put back even after a kill. Gives false if it is gone.
 */
static bool prepare_directory(struct planner *planner, const char *path)
{
    const struct change *planned = changes_lookup(&planner->out->plan, path);
    if (planned)
        return S_ISDIR(planned->after.mode) || S_ISDIR(planned->before.mode);
    AUTO_FREE char *parent = parent_of(path);
    if (*path && !prepare_directory(planner, parent))
        return false;
    struct entry now = find_now(planner, path);
    const struct change *change = changes_lookup(&planner->review->changes, path);
    if (!now.mode && change && change->by != BY_OUTSIDE && S_ISDIR(change->before.mode) &&
        !S_ISDIR(change->after.mode)) {
        add_step(&planner->out->plan, path, &now, &change->before);
        return true;
    }
    if (!now.mode && planner->options->force) {
        struct entry wanted = directory_as_it_was(planner, path);
        add_step(&planner->out->plan, path, &now, &wanted);
        return true;
    }
    if (S_ISDIR(now.mode) && (now.mode & S_IRWXU) != S_IRWXU)
        add_step(&planner->out->plan, path, &now, &now);
    return S_ISDIR(now.mode);
}

static void plan_change(struct planner *planner, const struct change *change)
{
    struct entry now = find_now(planner, change->path);
    bool is_hidden = entry_is_unlisted(&change->before) && entry_is_unlisted(&change->after);
    if (!is_hidden && entries_match(&planner->review->packs, &now, &change->before))
        return;
    const char *why = why_leave(planner, change, &now);
    AUTO_FREE char *parent = parent_of(change->path);
    if (!why && *change->path && !prepare_directory(planner, parent))
        why = "its directory is gone";
    if (why)
        undo_leave(&planner->out->left, change->path, why);
    else
        add_step(&planner->out->plan, change->path, &now, &change->before);
}

/* A file that cannot go back to its old name must not lose its new one. */
static void keep_moved_files(struct planner *planner)
{
    change_list *plan = &planner->out->plan;
    left_list *left = &planner->out->left;
    AUTO(hash_table_free) struct hash_table inodes = {0};
    AUTO_FREE size_t *steps = xcalloc(plan->count + 1, sizeof(size_t)); /* by the inode's number */
    for (size_t i = 0; left->count && i < plan->count; i++)
        if (entry_has_bytes(&plan->items[i].before))
            steps[hash_table_add(&inodes, &plan->items[i].before.inode, sizeof(uint64_t))] = i;
    /* The list grows meanwhile, since the new name may have been another moved file's. */
    for (size_t i = 0; i < left->count; i++) {
        const struct change *change =
            changes_lookup(&planner->review->changes, left->items[i].path);
        if (!change || !entry_has_bytes(&change->before))
            continue;
        uint32_t number = hash_table_find(&inodes, &change->before.inode, sizeof(uint64_t));
        struct change *step = number ? &plan->items[steps[number]] : NULL;
        if (!step || !step->path || find_now(planner, change->path).inode == change->before.inode)
            continue;
        AUTO_FREE char *why =
            xasprintf("it may be the only copy of %s, which is left", change->path);
        undo_leave(left, step->path, why);
        free(TAKE_PTR(step->path));
    }
    size_t kept = 0;
    VECTOR_FOR_EACH (step, plan)
        if (step->path)
            plan->items[kept++] = *step;
    plan->count = kept;
}

static void note_difference(void *context, const char *path, const struct entry *before,
                            const struct entry *now)
{
    (void)before;
    (void)now;
    struct planner *planner = context;
    AUTO_FREE char *git = xstrndup(path, folds_git_length(path));
    if (*git && !changes_lookup(&planner->out->plan, path) &&
        !string_list_has(&planner->differing_gits, git))
        string_list_add(&planner->differing_gits, git);
}

/* A commit, a branch or an index that stays may need the objects that the task added. */
static int keep_objects_in_use(struct planner *planner)
{
    const struct snapshot *snapshot = planner->review->snapshot;
    change_list *plan = &planner->out->plan;
    int result = snapshot->before.mode ? changes_visit(&planner->review->packs, &snapshot->before,
                                                       &planner->now, note_difference, planner)
                                       : 0;
    size_t kept = 0;
    VECTOR_FOR_EACH (step, plan) {
        AUTO_FREE char *git = xstrndup(step->path, folds_git_length(step->path));
        if (!step->after.mode && strstr(step->path + strlen(git), "/objects/") &&
            string_list_has(&planner->differing_gits, git))
            free(step->path);
        else
            plan->items[kept++] = *step;
    }
    plan->count = kept;
    return result;
}

int undo_plan(struct review *review, const struct undo_options *options, struct undo_result *out,
              struct error *error)
{
    AUTO(planner_free) struct planner planner = {.review = review, .options = options, .out = out};
    struct scan_options scan = {.earlier = review->snapshot->after,
                                .secrets = &review->snapshot->secrets,
                                .budget = PRUNE_MAX_BYTES,
                                .progress = STDERR_FILENO,
                                .is_wanted = is_suspect,
                                .is_suspect = is_suspect,
                                .context = &planner};
    struct scan_result now = {.uses = review->new_uses};
    int result = scan_workspace(&review->packs, review->snapshot->workspace, &scan, &now, error);
    review->new_uses = now.uses;
    if (result < 0)
        return result;
    planner.now = now.root;
    VECTOR_FOR_EACH (change, &review->changes)
        if (is_wanted(&planner, change))
            plan_change(&planner, change);
    keep_moved_files(&planner);
    result = planner.failure ? planner.failure : keep_objects_in_use(&planner);
    return result < 0 ? error_set(error, -result, "cannot read the snapshot: %s", strerror(-result))
                      : 0;
}
