/* Finds the gitlinks in git's index: the entries that make git enter another repository. */
#pragma once

#include <stdbool.h>

#include "base/alloc.h"

struct git_index {
    const char *gitdir; /* holds the shared part of a split index */
    size_t hash_size;   /* 20 for SHA-1, 32 for SHA-256 */
    size_t *budget;     /* the bytes that may still be read */

    /* The results. */
    string_list gitlinks; /* relative to the worktree */
    bool is_split;
};

/*
 * Reads versions 2 to 4. Gives -EFBIG past the budget, -E2BIG for too many gitlinks, and -EBADMSG
 * for anything that git would not write, since git might read that differently.
 */
int git_index_read(struct git_index *index, int fd);
