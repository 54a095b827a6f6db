/* Writes whole lines to a descriptor that others may share, and never waits for its reader. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

enum log_writer_kind {
    WRITER_FILE,
    WRITER_SOCKET,
    WRITER_STREAM, /* a pipe, a terminal or another device */
};

/* Starts as all zeroes, and then log_writer_attach. */
struct log_writer {
    int fd;
    bool owns_fd;
    enum log_writer_kind kind;
    struct buffer queue; /* whole lines; the owner appends to it */
    size_t sent;         /* how much of the first line has gone */
    bool needs_newline;  /* the file ends in a cut line */
    int error;           /* of the last write; 0 if it worked or only had to wait */
};

/* Borrows fd, in place of any earlier one. The queue stays. */
void log_writer_attach(struct log_writer *writer, int fd);
/* Writes as much as goes at once. Returns whether the queue is empty. */
bool log_writer_drain(struct log_writer *writer);
/* The same, but keeps writing until the reader takes nothing for wait_ms. */
bool log_writer_finish(struct log_writer *writer, int wait_ms);
void log_writer_free(struct log_writer *writer);
