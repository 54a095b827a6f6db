/* Follows symlinks in paths that need not exist. Asks the file system about each name once. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/hash_table.h"

/* What lstat(2) and readlink(2) said of a path. All zeroes if it does not exist. */
struct known_name {
    char *target; /* of a symlink */
    mode_t mode;
    uid_t owner;
};

/* All zeroes is a new resolver. */
struct resolver {
    struct hash_table paths;
    VECTOR(struct known_name) names; /* one for each of the paths */
    size_t work;                     /* the bytes of all the paths that were looked up */
};

struct resolved {
    char *path;  /* absolute, with no symlink, dot part or trailing slash */
    mode_t mode; /* 0 if it does not exist or cannot be seen */
    uid_t owner;
    bool is_loop;      /* then path is the symlink at which the walk gave up */
    string_list links; /* the path of each symlink that was followed */
};

#define AUTO_RESOLVED AUTO(resolved_free)

/* The path is absolute. */
struct resolved resolver_follow(struct resolver *resolver, const char *path);
/* A relative path starts at the directory. */
struct resolved resolver_follow_from(struct resolver *resolver, const char *directory,
                                     const char *path);
/* The lstat(2) mode of a name in a resolved directory. 0 if there is no such entry. */
mode_t resolver_mode_of(struct resolver *resolver, const char *directory, const char *name);
void resolved_free(struct resolved *resolved);
void resolver_free(struct resolver *resolver);
