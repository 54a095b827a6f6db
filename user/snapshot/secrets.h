/*
 * The files that a policy denies, which no scan may open. A snapshot keeps the rules, since a task
 * can move such a file with its directory, and `diff` and `undo` have no policy at hand.
 */
#pragma once

#include <sys/stat.h>

#include "policy/model.h"

struct secret_object {
    dev_t device;
    ino_t inode;
};

/* All zeroes is empty. */
struct secrets {
    struct policy rules; /* only `files` and their index, and all of those are FILE_DENY */
    VECTOR(struct secret_object) objects; /* what the rules name, after secrets_prepare */
};

/* Adds the denials that can apply in the policy's workspace, unless it has them. */
void secrets_add(struct secrets *secrets, const struct policy *policy);
void secrets_copy(struct secrets *to, const struct secrets *from);
/* Call it before a scan. */
void secrets_prepare(struct secrets *secrets);
/* False for a directory that may hold something that is allowed. The path is absolute. */
bool secrets_cover(const struct secrets *secrets, const char *path, const struct stat *status);
void secrets_free(struct secrets *secrets);
