/* Resolving a task's path as the kernel would for that task. Functions give 0 or -errno. */
#pragma once

#include <sys/stat.h>

#include "base/cleanup.h"
#include "init/caller.h"

enum lookup_flag {
    LOOKUP_FOLLOW = 1 << 0, /* follow a symlink in the last part */
    LOOKUP_EMPTY = 1 << 1,  /* an empty path means the descriptor itself, as AT_EMPTY_PATH */
    LOOKUP_PARENT = 1 << 2, /* give `parent` and `name`; the last part need not exist */
    LOOKUP_LATER = 1 << 3,  /* with LOOKUP_PARENT: leave the object to lookup_last */
};

/* In place of a path's address: the call names a descriptor, as fchmod(2) does. */
#define LOOKUP_NO_PATH UINT64_C(0x80000000000000fd)

/* The descriptors hold the objects, so what was judged is what the call then acts on. */
struct lookup {
    int parent;          /* with LOOKUP_PARENT; -1 if a link in /proc led straight to the object */
    char *name;          /* the last part, with any trailing slash, for a call on `parent` */
    int object;          /* -1 if the last part does not exist */
    struct stat status;  /* the object's, if there is one */
    char *path;          /* absolute, with no symlink; NULL for a pipe, a socket or a memfd */
    bool is_unreachable; /* its path cannot be told, so no rule can allow it */
    struct stat parent_status;
};

#define LOOKUP_INIT                                                                                \
    {                                                                                              \
        .parent = -1, .object = -1                                                                 \
    }

/* `directory` is the task's descriptor or AT_FDCWD, and `path` is already a copy. */
int lookup_path(const struct caller *caller, int directory, const char *path, unsigned flags,
                struct lookup *out);
/* The same with the RESOLVE_ flags of openat2(2). */
int lookup_bounded(const struct caller *caller, int directory, const char *path, unsigned flags,
                   uint64_t resolve, struct lookup *out);
/* The same as lookup_path, for a path in the task's memory. */
int lookup_argument(const struct caller *caller, int directory, uint64_t address, unsigned flags,
                    struct lookup *out);
/* Fills in `object` and `status` from `parent` and `name`. It follows no symlink. */
int lookup_last(struct lookup *place);
/* The lookup flags for a call's AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH. */
unsigned lookup_flags_of(int at_flags);
/* Whether the last part is ".", ".." or the root, on which no call can change a name. */
bool lookup_ends_in_dots(const struct lookup *place);
/* What one of the task's descriptors is open on. It needs no pidfd_getfd(2). */
int lookup_descriptor(const struct caller *caller, int fd, struct lookup *out);
void lookup_free(struct lookup *lookup);

#define AUTO_LOOKUP AUTO(lookup_free)
