/*
 * SIGIO whenever a directory on the way to a watched path gains or loses a name. This is dnotify:
 * closing an inotify descriptor waits for a grace period, and a user may have only 128 of them.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/alloc.h"

struct watch {
    char *path;
    int fd;
    dev_t device;
    ino_t inode;
};

typedef VECTOR(struct watch) watch_list;

/* Paths must come in the layout's order, or a directory may be watched twice. */
void watch_add_way_to(watch_list *watches, const char *path, bool with_entries);
/* Starts on each directory that is new at its path. False if some cannot be watched. */
bool watch_refresh(watch_list *watches);
