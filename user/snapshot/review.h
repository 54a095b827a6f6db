/* One snapshot, opened for `diff` or `undo`. It holds its workspace's lock. */
#pragma once

#include "snapshot/store.h"

/* All zeroes until review_open. */
struct review {
    snapshot_list all;
    struct snapshot *snapshot; /* one of those */
    int folder;
    struct packs packs; /* with a new one begun, if the workspace has been scanned */
    change_list changes;
    pack_uses new_uses; /* what the changes of a run with no recorded end need of the packs */
    bool is_running;
};

/* Without a name, it takes the latest run whose workspace holds `directory`. */
int review_open(const char *store, const char *name, const char *directory, struct review *out,
                struct error *error);
/* Lets other runs go on. Its packs can still be read, unless they are pruned meanwhile. */
void review_unlock(struct review *review);
void review_close(struct review *review);
/* Whether a path is one of these or lies below one. With no paths, all are. */
bool review_selects(const string_list *paths, const char *path);
