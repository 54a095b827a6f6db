/* A Landlock rule sticks to an inode, and editors save a file by replacing it. */
#pragma once

#include "init/state.h"

struct granted_file {
    const char *path;
    int original; /* held, so that no other file gets its inode number; -1 if there was none */
    char *copy;   /* where the present file is mounted, or NULL */
};

typedef VECTOR(struct granted_file) granted_file_list;

/* The files that are readable by a grant of their own alone. */
granted_file_list regrant_find_files(const struct init *sandbox);
/* Makes each readable again if it was replaced. What fails stays closed. */
void regrant_files(const struct init *sandbox, granted_file_list *files);
