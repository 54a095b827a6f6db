/* What happened in the workspace during a run, as the engine and inotify report it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* A record is one of these bytes, a path and a NUL. The values are part of the store's format. */
enum journal_kind {
    /* By a task. */
    TASK_OPENED = 'w', /* for writing */
    TASK_CREATED = 'c',
    TASK_REMOVED = 'r',
    TASK_TOUCHED = 't', /* it changed the size or an attribute, or made another link to it */
    TASK_MOVED_FROM = 'f',
    TASK_MOVED_TO = 'm', /* it follows its TASK_MOVED_FROM, unless that lies elsewhere */
    /* By anyone. */
    SEEN_CLOSED = 'W', /* after writing */
    SEEN_CREATED = 'C',
    SEEN_REMOVED = 'R', /* or moved away */
    SEEN_MOVED_TO = 'M',
    SEEN_CAME_FROM = 'F', /* just before SEEN_MOVED_TO, if both ends of the move were seen */
    /* After a quiet time, when every call so far has shown its effect or has had none. */
    SETTLED = '=',
    STILL_OPEN = '+', /* for writing; these follow SETTLED */
    /* What is missing. */
    LOST_TASK_EVENTS = '!',
    LOST_SIGHT = '?', /* of all below this directory */
};

struct journal {
    int fd;
    struct buffer pending;
    uint64_t size;   /* with what is pending */
    bool has_failed; /* it is full, or could not be written, and says so */
};

/* For a new, empty file, which it borrows. Gives 0 or -errno. */
int journal_begin(struct journal *journal, int fd);
void journal_add(struct journal *journal, enum journal_kind kind, const char *path);
void journal_flush(struct journal *journal);
