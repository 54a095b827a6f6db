/* Changes as lines for a person: what would run outside first, and large directories folded. */
#pragma once

#include "snapshot/store.h"

struct overview_line {
    const struct change *change; /* the first that it stands for */
    size_t fold_length;          /* of the path's start that it is shown as, or 0 for the whole */
    size_t counts[3];            /* in a fold: added, modified and removed */
    char *reason;                /* why it would run outside, or NULL */
};

typedef VECTOR(struct overview_line) overview;

overview overview_make(struct packs *packs, const change_list *changes, bool folds);
void overview_free(overview *lines);
/* Such as "modified package.json: npm script postinstall". Safe on a terminal. */
void overview_format(const struct overview_line *line, struct buffer *out);
/* The summary at a run's end, on stderr. */
void overview_report(struct packs *packs, const struct snapshot *snapshot,
                     const change_list *changes);
