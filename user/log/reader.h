/* Reads decision logs in bounded memory. A malformed line is reported and skipped. */
#pragma once

#include "base/error.h"
#include "log/record.h"

struct record_handler {
    void (*handle)(void *context, struct record *record);
    void *context;
};

/* Reads to the end of the input. The name is for messages. Fails if every line is malformed. */
int reader_read_fd(int fd, const char *name, const struct record_handler *handler,
                   struct error *error);
/* The same for a file, where "-" is stdin. */
int reader_read_path(const char *path, const struct record_handler *handler, struct error *error);
/*
 * Reads from the start and keeps following, through rotation and truncation. A pipe is only read to
 * its end.
 */
int reader_follow_path(const char *path, const struct record_handler *handler, struct error *error);
