/* Watching a workspace's directories with inotify, for the journal. */
#pragma once

#include "base/alloc.h"
#include "snapshot/journal.h"

/* The first half of a move. Others' events can come between it and the second. */
struct departure {
    uint32_t cookie;
    char *path;
};

/* All zeroes until watches_open. */
struct watches {
    int fd;
    const char *workspace;
    struct journal *journal;
    VECTOR(char *) paths;            /* by watch descriptor; NULL where that is no longer in use */
    size_t count;                    /* of those in use */
    struct departure departures[16]; /* the latest, by cookie */
};

void watches_open(struct watches *watches, const char *workspace, struct journal *journal);
/* `fd` is open on the directory. */
void watches_add(struct watches *watches, const char *path, int fd);
/* Writes what has been seen to the journal. Never blocks. */
void watches_drain(struct watches *watches);
void watches_close(struct watches *watches);
