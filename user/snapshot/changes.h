/* The differences between two scans. Functions give 0 or -errno. */
#pragma once

#include "snapshot/packs.h"

enum author {
    BY_TASK,
    BY_OUTSIDE,
    BY_BOTH,
    BY_UNKNOWN,
};

struct change {
    char *path; /* relative to the workspace, which is "" */
    struct entry before;
    struct entry after;
    enum author by;
};

/* A directory comes before what is in it. */
typedef VECTOR(struct change) change_list;

int changes_find(struct packs *packs, const struct entry *before, const struct entry *after,
                 change_list *out);
void changes_free(change_list *changes);
/* The order of a change_list. */
int changes_compare_paths(const char *one, const char *other);
/* NULL if there is none. */
struct change *changes_lookup(const change_list *changes, const char *path);
/* A directory that was added or removed with files in it needs no line of its own. */
bool change_is_implied(const struct change *change);

const char *change_name(const struct change *change);
const char *author_name(enum author by);

void changes_write(const change_list *changes, struct buffer *out);
int changes_read(const struct buffer *bytes, change_list *out);
