/* Directory trees that a sandbox may have tampered with: no symlink is ever followed. */
#pragma once

#include <sys/types.h>

#include "base/alloc.h"

/* Like openat, but fails with ELOOP at any symlink. Gives a descriptor or -1. */
int tree_open(int directory, const char *path, int flags, mode_t mode);
/* Makes the directory and any missing above it. Gives an O_PATH descriptor or -1. */
int tree_make(int directory, const char *path, mode_t mode);
/* The names in a directory, less "." and "..". 0 or -errno. */
int tree_list(int directory, const char *path, string_list *out);
/* Removes an entry and all beneath it, at any depth, on one mount. 0 or -errno; absent is 0. */
int tree_remove(int directory, const char *path);
