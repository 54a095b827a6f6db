/* The directories whose changes are shown as one line. Paths are relative to the workspace. */
#pragma once

#include <stddef.h>

/* Each gives the length of the path's start that names the first such directory, or 0. */
size_t folds_dependency_length(const char *path);
size_t folds_git_length(const char *path);
/* The shorter of the two. */
size_t folds_length(const char *path);
