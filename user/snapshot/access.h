/*
 * Opening the user's files whatever their modes, since a task can hide a change behind mode 0. The
 * mode is widened only while it must be. No symlink is followed. Failures give -errno.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

struct opened_directory {
    int fd; /* O_PATH */
    bool is_widened;
    mode_t mode; /* to put back */
};

/* `needed` are the owner's bits that it must have. `out` can be closed even after a failure. */
int access_open_directory(int parent, const char *name, mode_t needed,
                          struct opened_directory *out);
void access_close(struct opened_directory *directory);
/* A regular file, for reading. */
int access_open_file(int parent, const char *name, struct stat *status);
/* The directory that holds an absolute path, and the name in it. */
int access_open_above(const char *path, const char **name);
/* As fchmod(2), for an O_PATH descriptor. */
int access_set_mode(int fd, mode_t mode);
