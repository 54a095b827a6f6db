/*
 * Opening the user's files whatever their modes, since a task can hide a change behind mode 0. The
 * mode is widened only while it must be. No symlink is followed. Failures give -errno.
 */
#pragma once

#include <sys/stat.h>

/*
 * Call it on taking a folder's lock. Each mode is noted there before it is widened, and this puts
 * back those that a killed process left so.
 */
void access_recover(int folder, const char *path);

struct opened_directory {
    int fd;      /* O_PATH */
    off_t note;  /* where its widening is noted, or -1 if it is not widened */
    struct stat status; /* from before that */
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
