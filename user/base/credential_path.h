/* Decides from a path alone whether a file is likely to hold a credential. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Where tools keep credentials, relative to the home. */
extern const char *const credential_home_paths[];
extern const size_t credential_home_path_count;

struct credential_match {
    size_t length;    /* of the path's prefix that names the credential; 0 for no match */
    const char *glob; /* the pattern that the prefix's last component matched */
};

/* Whether the absolute path is a credential, or lies in a directory of them. */
struct credential_match credential_path_match(const char *path);
/* Whether a directory of this name is known to hold a credential beside other things: ~/.cargo. */
bool credential_path_is_parent(const char *path);
