/* Reading a host configuration's files from the disk, or from the copies of an earlier load. */
#pragma once

#include <sys/stat.h>

#include "ipc/fields.h"
#include "policy/model.h"

/* NULL if there is none. */
const struct file_copy *copies_find(const file_copies *copies, const char *path);
/* The bytes may be NULL. */
void copies_add(file_copies *copies, const char *path, const struct stat *status,
                const struct buffer *bytes);

/* These two use the disk if `copies` is NULL. Each gives 0, or -errno and errno. */
int copies_stat(const file_copies *copies, const char *path, struct stat *out);
int copies_read(const file_copies *copies, const char *path, size_t limit, struct buffer *out);

/* The last good configuration is kept in this form, so it may not change. */
void copies_write_fields(struct buffer *body, const file_copies *copies);
void copies_read_fields(struct cursor *body, file_copies *out);
