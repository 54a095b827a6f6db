/* Keeping the store within its bounds. */
#pragma once

#include "snapshot/store.h"

#define PRUNE_MAX_BYTES (UINT64_C(10) << 30)

enum {
    PRUNE_MAX_SNAPSHOTS = 20 /* of one workspace */
};

/*
 * Removes the oldest snapshots past those bounds, or with `keeps_one` all but each workspace's
 * latest. One that is running or being undone stays, and so does the newest of all. It must not be
 * called with a lock held. Gives how many it removed, or -errno.
 */
int prune_store(const char *store, bool keeps_one, struct error *error);
/* Its bytes in the store, less those that a newer snapshot needs too. */
uint64_t prune_size_of(const snapshot_list *newest_first, const struct snapshot *snapshot);
