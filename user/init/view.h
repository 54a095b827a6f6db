/* The sandbox's mounts: the host's, read-only, with the write grants and its own places on top. */
#pragma once

#include <errno.h>

#include "init/state.h"

/* Names in the store. */
#define STORE_FILE_MASK "file"
#define STORE_DIRECTORY_MASK "directory"
#define STORE_QUEUES "queues"

/* In a new mount namespace, as the first process of a new pid namespace. */
int view_build(struct init *sandbox, const char *current, struct error *error);
/* The part of it that is not the host's: /proc, /dev/pts and the temporary directories. */
int view_add_own_places(struct init *sandbox, const char *current, struct error *error);

/* Whether a failed look-up means that the task could not get there either. */
static inline bool view_is_out_of_reach(int code)
{
    return code == ENOENT || code == ENOTDIR || code == ELOOP || code == EACCES;
}
