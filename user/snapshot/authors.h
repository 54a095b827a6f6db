/*
 * Who changed what, from a journal. The engine reports each change that a task is allowed, and
 * inotify each change by anyone. Where inotify saw more of a kind than the tasks made, someone else
 * was at work too.
 */
#pragma once

#include "base/hash_table.h"
#include "snapshot/changes.h"

/* All zeroes is empty. */
struct authors {
    struct hash_table paths;
    VECTOR(struct tally) tallies; /* by the number of the path */
    VECTOR(struct move) moves;
    VECTOR(uint32_t) unsettled;      /* the numbers of the paths whose counts may not be 0 */
    struct hash_table pairs;         /* the ends of each move since the journal was last settled */
    VECTOR(struct pair) pair_counts; /* by the number of the pair */
    uint32_t settlings;
    bool is_incomplete; /* a task may have made changes that the journal lacks */
};

/* Replaces what `out` held. A journal that cannot be read counts as incomplete. */
void authors_read(int journal, struct authors *out);
void authors_free(struct authors *authors);
/* Whether a task may have changed the file. A scan's is_suspect, with these as its context. */
bool authors_suspect(void *context, const char *path);
/* Whether a task touched anything below the directory. */
bool authors_worked_in(const struct authors *authors, const char *path);
/* Sets `by` in each. */
void authors_assign(const struct authors *authors, change_list *changes);
