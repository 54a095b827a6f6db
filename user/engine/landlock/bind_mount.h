/* Mounting by descriptor, so that no symlink can lead a mount astray. -1 and errno on failure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/mount.h>
#include <sys/stat.h>

/* An O_PATH descriptor for the very name, even a symlink's. No symlink is followed on the way. */
int bind_mount_open(int directory, const char *path);
/* A detached copy of the tree at path, or with "" at the descriptor, with these MOUNT_ATTR_ set. */
int bind_mount_copy(int directory, const char *path, uint64_t attributes);
int bind_mount_attach(int copy, int target);
/* Both steps at once. */
int bind_mount(int directory, const char *path, uint64_t attributes, int target);
/* The same, and device nodes open there. */
int bind_mount_device(int directory, const char *path, int target);
int bind_mount_describe(int fd, struct statx *status);

static inline bool bind_mount_is_mount(const struct statx *status)
{
    return status->stx_attributes & STATX_ATTR_MOUNT_ROOT;
}
