/* The mounts that this process sees. */
#pragma once

#include "base/alloc.h"

struct mount_entry {
    char *point;
    char *type;
};

typedef VECTOR(struct mount_entry) mount_list;

int mounts_read(mount_list *out);
void mounts_free(mount_list *mounts);
