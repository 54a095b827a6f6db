/* Keeping the store within its bounds. */
#pragma once

#include "snapshot/store.h"

#define PRUNE_MAX_BYTES (UINT64_C(10) << 30)

enum {
    PRUNE_MAX_SNAPSHOTS = 20 /* of one workspace */
};

/*
 * These give how many snapshots they removed, or -errno. One that is running or being undone stays.
 * They must not be called with a lock held.
 */

/* Removes the oldest past those bounds, but not the newest, the newest run or this id. */
int prune_to_bounds(const char *store, uint64_t spared, struct error *error);
/* Keeps only the latest run of each workspace that still exists, and the latest undo since. */
int prune_to_latest(const char *store, struct error *error);

/* Removes a snapshot that the caller has made, even while that holds it as running. */
void prune_one(const char *store, const struct snapshot *snapshot);
/* Its bytes in the store, less those that a newer snapshot needs too. */
uint64_t prune_size_of(const snapshot_list *newest_first, const struct snapshot *snapshot);
