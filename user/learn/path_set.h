/* Paths to grant, kept few by folding them into their directories. All zeroes is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

struct path_entry {
    char *path;
    bool needs_parent; /* its name was made or removed, and may be another next time */
    bool is_folded;
};

struct path_set {
    VECTOR(struct path_entry) entries;
    uint64_t refused; /* entries dropped for want of room */
};

struct fold_rule {
    size_t threshold; /* how many entries make a directory stand for them */
    bool (*may_fold)(const void *context, const char *directory);
    const void *context;
};

/* When the set is full it is folded, ever harder until there is room. */
void path_set_add(struct path_set *set, const char *path, bool needs_parent, struct fold_rule rule);
/* Leaves the entries in order, with none beneath another. */
void path_set_fold(struct path_set *set, struct fold_rule rule);
/* Removes what the other set covers. */
void path_set_subtract(struct path_set *set, const struct path_set *other);
void path_set_free(struct path_set *set);
