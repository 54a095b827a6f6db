/* Operations on the text of absolute paths that have no trailing slash and no dot parts. */
#pragma once

#include <stdbool.h>

/* Whether path is top or lies beneath it. */
bool path_covers(const char *top, const char *path);
/* The part of path below top, "" for top itself, or NULL if it lies elsewhere. Points into path. */
const char *path_below(const char *top, const char *path);
/* The last part. Points into path. */
const char *path_name(const char *path);
char *path_parent(const char *path);
char *path_join(const char *directory, const char *name);
/* A copy of the path if it is absolute, and else the path joined to the directory. */
char *path_from(const char *directory, const char *path);
