/* The host's log file, and its rotation. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct log_file {
    int fd; /* -1 for none */
};

/* A NULL path gives no file. */
int log_file_open(const char *path, struct log_file *out, struct error *error);
void log_file_close(struct log_file *log);
/* Renames a full log to PATH.1, and so on. Gives whether the path now needs opening again. */
bool log_file_rotate(const struct log_file *log, const char *path, uint64_t max_bytes,
                     unsigned keep);
