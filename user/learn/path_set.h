/* Paths to grant, kept few by folding them into their directories. All zeroes is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

struct path_entry {
    char *path;
    bool needs_parent; /* it was created or removed, and its name may differ next time */
    bool is_folded;    /* it is a directory that replaces entries beneath it */
};

struct path_set {
    VECTOR(struct path_entry) entries;
    uint64_t refused; /* entries dropped for want of room */
};

struct fold_rule {
    size_t threshold; /* a directory replaces its entries once it has this many */
    bool (*may_fold)(const void *context, const char *directory);
    const void *context;
};

/* A full set is folded with lower and lower thresholds until there is room. */
void path_set_add(struct path_set *set, const char *path, bool needs_parent, struct fold_rule rule);
/* Leaves the entries in order, with none beneath another. */
void path_set_fold(struct path_set *set, struct fold_rule rule);
/* Removes what the other set covers. */
void path_set_subtract(struct path_set *set, const struct path_set *other);
void path_set_free(struct path_set *set);
