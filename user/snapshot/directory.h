/* A directory in the store: for each name in byte order, its entry, the name and a NUL. */
#pragma once

#include "snapshot/packs.h"

/* All zeroes is empty. */
struct directory {
    struct buffer bytes;
    VECTOR(const char *) records; /* in `bytes` */
    size_t next;
    const char *name; /* the current one; NULL at the end */
    struct entry entry;
};

/* Starts at the first name. It is empty if it is no recorded directory, and after -errno. */
int directory_open(struct packs *packs, const struct entry *directory, struct directory *out);
void directory_advance(struct directory *listing);
/* Advances to a name, and gives its entry or all zeroes. Names must be sought in rising order. */
struct entry directory_seek(struct directory *listing, const char *name);
/* The same, in any order. */
struct entry directory_find(const struct directory *listing, const char *name);
void directory_free(struct directory *listing);

void directory_append(struct buffer *bytes, const char *name, const struct entry *entry);
/* Whether two entries have the same type, mode and bytes. A directory's entries do not count. */
bool entries_match(struct packs *packs, const struct entry *one, const struct entry *other);
