/* Init's own O_PATH descriptors: where they lead, and how a call reaches the same object again. */
#pragma once

#include <sys/stat.h>

#include "init/state.h"

struct descriptor_link {
    char text[32];
};

/* A path that leads to the object itself, even to a symlink, whatever has been renamed since. */
struct descriptor_link descriptor_link(int fd);
/* Opens the object for real. Gives a descriptor or -errno. */
int descriptor_reopen(const struct init *sandbox, int fd, int flags);
/* As fchmod(2), which takes no O_PATH descriptor. */
int descriptor_chmod(const struct init *sandbox, int fd, mode_t mode);

/*
 * Finds the object's absolute path, or the last one if it has been removed. *out is NULL for what
 * is in no file system, such as a pipe or a memfd. False if the path cannot be told.
 */
bool descriptor_path(const struct init *sandbox, int fd, const struct stat *status, char **out);
/* Whether the name by which it was opened is gone, or looks as if it were. */
bool descriptor_may_be_unlinked(const struct init *sandbox, int fd, const struct stat *status);
/* statfs(2)'s f_type, for the file systems that have no device. 0 for the others. */
uint64_t descriptor_file_system(int fd, const struct stat *status);
bool descriptors_share_mount(int one, int other);

static inline bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}
