/* Whole-file input and output. Each function returns 0 or -errno. */
#pragma once

#include <stddef.h>

#include "base/buffer.h"

/* Appends to out. -EFBIG past limit bytes. */
int file_read_fd(int fd, size_t limit, struct buffer *out);
int file_read_at(int directory, const char *path, size_t limit, struct buffer *out);

int file_write_all(int fd, const void *bytes, size_t length);
/* Writes to a file that exists, such as a cgroup's control file. */
int file_write_at(int directory, const char *path, const char *text);
