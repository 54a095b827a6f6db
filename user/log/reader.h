/* Reads decision logs in bounded memory. A line that makes no sense is reported and skipped. */
#pragma once

#include "base/error.h"
#include "log/record.h"

struct record_handler {
    void (*handle)(void *context, struct record *record);
    void *context;
};

/* To the end of the input. The name is for messages. It is an error if no line makes sense. */
int reader_read_fd(int fd, const char *name, const struct record_handler *handler,
                   struct error *error);
/* The same for a file, where "-" is stdin. */
int reader_read_path(const char *path, const struct record_handler *handler, struct error *error);
/* From the start and for ever, through rotation and truncation. A pipe is read to its end. */
int reader_follow_path(const char *path, const struct record_handler *handler, struct error *error);
