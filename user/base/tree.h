/* Operations on directory trees that a task may have changed. They follow no symlink inside one. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/alloc.h"

/* A removal moves a very deep directory to the top, under a name that starts like this. */
#define TREE_MOVED_PREFIX ".deep"

/* Like openat, but fails with ELOOP at any symlink. Gives a descriptor or -1. */
int tree_open(int directory, const char *path, int flags, mode_t mode);
/* The same, as if `root` were the root directory. */
int tree_open_in_root(int root, const char *path, int flags);
/* Makes the directory and any missing above it. Gives an O_PATH descriptor or -1. */
int tree_make(int directory, const char *path, mode_t mode);
/* The names in a directory, less "." and "..". 0 or -errno. */
int tree_list(int directory, const char *path, string_list *out);
/* Removes an entry and all beneath it, at any depth, on one mount. 0 or -errno; absent is 0. */
int tree_remove(int directory, const char *path);

enum {
    TREE_KEPT = 1
};

/* Whether to leave an entry, and all beneath it, as it is. */
typedef bool tree_keep_test(const void *context, int parent, const char *name);
/* The same, but gives TREE_KEPT if it left an entry, and so the directories above that. */
int tree_remove_unless(int directory, const char *path, tree_keep_test *keeps, const void *context);
