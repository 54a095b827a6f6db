/*
 * The store on disk. Each workspace has a folder in it, with its packs and one directory for each
 * snapshot. docs/undo.md describes the format.
 */
#pragma once

#include "base/error.h"
#include "snapshot/changes.h"
#include "snapshot/secrets.h"

enum {
    STORE_FORMAT = 1
};

enum snapshot_state {
    SNAPSHOT_OPEN, /* its run has not ended, or its launcher was killed */
    SNAPSHOT_ENDED,
    SNAPSHOT_UNDOING, /* the record of an undo that has not finished */
    SNAPSHOT_UNDONE,  /* and of one that has */
    SNAPSHOT_DAMAGED, /* never stored: its description makes no sense, and its texts are "" */
};

struct snapshot {
    char *folder; /* its path */
    uint64_t id;  /* when it was taken, in microseconds */
    char *name;
    char *workspace;
    enum snapshot_state state;
    struct entry before; /* the roots of its scans; all zeroes where there is none */
    struct entry after;
    pack_uses latest_uses; /* what the later of those needs of each pack */
    pack_uses packs;       /* every pack that it needs, with the size that the pack must have */
    struct secrets secrets;
};

typedef VECTOR(struct snapshot) snapshot_list;

/* The path of the folder for a workspace. */
char *store_folder_of(const char *store, const char *workspace);

enum store_locking {
    STORE_WAIT,
    STORE_MAKE, /* makes the folder if need be, and waits */
    STORE_TRY,  /* fails if another process has the lock */
};

/* Opens a folder and takes its lock, which lasts until the descriptor is closed. */
int store_lock_folder(const char *folder, enum store_locking how, struct error *error);
/* Newest first. A store that does not exist is empty. With a folder's name, lists only that. */
int store_list(const char *store, const char *folder_name, snapshot_list *out, struct error *error);
void snapshot_list_free(snapshot_list *list);
void snapshot_free(struct snapshot *snapshot);

/* These take the folder's descriptor, and give 0 or -errno unless they say otherwise. */

/* Gives it a new id and a directory. */
int snapshot_create(int folder, struct snapshot *snapshot);
/* Replaces its description in one step. With `changes`, which may be NULL, writes those first. */
int snapshot_save(int folder, const struct snapshot *snapshot, const change_list *changes);
/* Waits until an undo's saved record is on the disk, with all that it needs. */
int snapshot_sync(int folder, const struct snapshot *snapshot);
int snapshot_load_changes(int folder, const struct snapshot *snapshot, change_list *out);
/* Gives a descriptor. The launcher holds a lock on the journal for as long as it runs. */
int snapshot_open_journal(int folder, const struct snapshot *snapshot, int flags);
bool snapshot_is_running(int folder, const struct snapshot *snapshot);
void snapshot_need_packs(int folder, struct snapshot *snapshot, const pack_uses *uses);
/* False if a pack is missing or short, as after a power cut. */
bool snapshot_is_whole(int folder, const struct snapshot *snapshot);
int snapshot_remove(int folder, uint64_t id);
