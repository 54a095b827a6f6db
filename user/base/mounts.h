/* The mounts that this process sees. */
#pragma once

#include <stdint.h>

#include "base/alloc.h"

struct mount_entry {
    uint32_t device; /* in the kernel's own encoding */
    char *root;      /* the directory of the file system that is mounted */
    char *point;
    char *type;
};

typedef VECTOR(struct mount_entry) mount_list;

int mounts_read(mount_list *out);
void mounts_free(mount_list *mounts);
