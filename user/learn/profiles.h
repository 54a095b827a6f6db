/* Which built-in profile makes a grant needless. */
#pragma once

#include <stdbool.h>

struct profile_fit {
    const char *name; /* NULL if none does */
    bool is_cache;    /* the profile gives the tool a private one in its place */
};

/* The path is relative to the home. */
struct profile_fit profile_for_path(const char *below_home, bool is_write);
/* The profile that keeps its tools away from this path outside the home, or NULL. */
const char *profile_for_shared_path(const char *path);
/* The profile that a decision's rule names, if it is one that grants something. */
const char *profile_of_rule(const char *rule);
