/* A line on the terminal while a scan takes long. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeroes shows nothing. */
struct progress {
    int fd;
    uint64_t due_ms;
    uint64_t files;
    uint64_t copied_bytes;
    bool is_shown;
};

/* It stays silent unless `fd` is a terminal. */
struct progress progress_begin(int fd);
void progress_add(struct progress *progress, uint64_t files, uint64_t copied_bytes);
void progress_end(struct progress *progress);
