/*
 * Taking a run's changes back. An undo first saves its plan as a snapshot of its own, with all that
 * it will replace. It can therefore be resumed after a kill, and be undone in turn.
 */
#pragma once

#include "snapshot/review.h"

struct undo_options {
    const string_list *paths; /* as review_selects takes them */
    bool force;
    bool is_dry_run;
};

struct left_change {
    char *path;
    char *why;
};

typedef VECTOR(struct left_change) left_list;

/* All zeroes to begin with. */
struct undo_result {
    change_list plan; /* `before` is what was there, and `after` what is put back */
    left_list left;
    size_t restored; /* steps that succeeded, or would, with those of an undo that this finished */
    char *name;      /* of the undo's own snapshot, or NULL if there was nothing to do */
};

int undo_run(struct review *review, const struct undo_options *options, struct undo_result *out,
             struct error *error);
void undo_result_free(struct undo_result *result);
/* Some steps are implied by others, or only put a directory's mode back after opening it. */
bool undo_is_counted(const struct change *step);

/* For undo's own files. */

void undo_leave(left_list *left, const char *path, const char *why);
/* Scans the workspace into the review's new pack, and adds what that needs to its `new_uses`. */
int undo_plan(struct review *review, const struct undo_options *options, struct undo_result *out,
              struct error *error);
/*
 * It may have been begun before. What has changed since the plan was made is left. Gives how many
 * counted steps succeeded.
 */
size_t undo_apply(struct packs *packs, const struct snapshot *record, const change_list *plan,
                  left_list *left);
