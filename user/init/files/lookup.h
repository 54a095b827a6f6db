/* Resolving a task's path as the kernel would for that task. Functions give 0 or -errno. */
#pragma once

#include <sys/stat.h>

#include "init/caller.h"

enum lookup_flag {
    LOOKUP_FOLLOW = 1 << 0, /* follow a symlink in the last part */
    LOOKUP_EMPTY = 1 << 1,  /* an empty path means the descriptor itself, as AT_EMPTY_PATH */
    LOOKUP_PARENT = 1 << 2, /* give `parent` and `name`; the last part need not exist */
};

/* The descriptors are O_PATH, so what was judged is what the call then acts on. */
struct lookup {
    int parent;         /* with LOOKUP_PARENT; -1 if a link in /proc led straight to the object */
    char *name;         /* the last part, with any trailing slash, for a call on `parent` */
    int object;         /* -1 if the last part does not exist */
    struct stat status; /* the object's, if there is one */
    char *path;         /* absolute, with no symlink; NULL for a pipe, a socket or a memfd */
};

#define LOOKUP_INIT                                                                                \
    {                                                                                              \
        .parent = -1, .object = -1                                                                 \
    }

/* `directory` is the task's descriptor or AT_FDCWD, and `path` is already a copy. */
int lookup_path(const struct caller *caller, int directory, const char *path, unsigned flags,
                struct lookup *out);
/* What one of the task's descriptors is open on. It needs no pidfd_getfd(2). */
int lookup_descriptor(const struct caller *caller, int fd, struct lookup *out);
void lookup_free(struct lookup *lookup);
