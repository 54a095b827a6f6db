/*
 * Who changed what. The engine reports each change that a task is allowed, and inotify each change
 * by anyone. Where inotify saw more of a kind than the tasks made, someone else was at work too.
 */
#pragma once

#include "base/hash_table.h"
#include "snapshot/changes.h"

/* A record is one of these bytes, a path and a NUL. The values are part of the store's format. */
enum journal_kind {
    /* By a task. */
    TASK_OPENED = 'w', /* for writing */
    TASK_CREATED = 'c',
    TASK_REMOVED = 'r',
    TASK_TOUCHED = 't', /* it changed an attribute, or made another link to it */
    TASK_MOVED_FROM = 'f',
    TASK_MOVED_TO = 'm', /* it follows its TASK_MOVED_FROM */
    /* By anyone. */
    SEEN_CLOSED = 'W', /* after writing */
    SEEN_CREATED = 'C',
    SEEN_REMOVED = 'R', /* or moved away */
    SEEN_MOVED_TO = 'M',
    /* What is missing. */
    LOST_TASK_EVENTS = '!',
    LOST_SIGHT = '?', /* of all below this directory */
};

/* All zeroes but for `fd`. */
struct journal_writer {
    int fd;
    struct buffer pending;
    uint64_t size;
    bool has_failed; /* it is full, or could not be written */
};

void journal_add(struct journal_writer *writer, enum journal_kind kind, const char *path);
void journal_flush(struct journal_writer *writer);

struct tally;

/* All zeroes is empty. */
struct journal {
    struct hash_table paths;
    VECTOR(struct tally) tallies; /* by the number of the path */
    bool is_incomplete;           /* a task may have made changes that it lacks */
};

/* Gives 0 or -errno. */
int journal_read(int fd, struct journal *out);
void journal_free(struct journal *journal);
bool journal_names_task(const struct journal *journal, const char *path);
enum author journal_author_of(const struct journal *journal, const struct change *change);
