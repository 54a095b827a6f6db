/* Mounting by descriptor, so that no symlink can lead a mount astray. -1 and errno on failure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/mount.h>
#include <sys/stat.h>

/* An O_PATH descriptor for the very name, even a symlink's. No symlink is followed on the way. */
int graft_open(int directory, const char *path);
/* A detached copy of the tree at path, or with "" at the descriptor, with these MOUNT_ATTR_ set. */
int graft_copy(int directory, const char *path, uint64_t attributes);
int graft_attach(int copy, int target);
/* Both steps at once. */
int graft(int directory, const char *path, uint64_t attributes, int target);
/* The same, and device nodes open there. */
int graft_device(int directory, const char *path, int target);
int graft_describe(int fd, struct statx *status);

static inline bool graft_is_mount(const struct statx *status)
{
    return status->stx_attributes & STATX_ATTR_MOUNT_ROOT;
}
