/* What the store knows of one file. docs/undo.md describes the format, which is a promise. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

enum entry_flag {
    /* It changed so shortly before it was read that a further change could have the same time. */
    ENTRY_RECENT = 1 << 0,
    ENTRY_NO_CONTENT = 1 << 1, /* its bytes, or for a directory its entries, were not recorded */
    ENTRY_CLOSED = 1 << 2,     /* and never may be: it is a denied secret */
};

/* Bytes in a pack: a file's content, a symlink's target or a directory's listing. */
struct extent {
    uint64_t pack;
    uint64_t offset;
    uint64_t size;
};

/* All zeroes is a file that does not exist. */
struct entry {
    uint32_t mode;
    uint32_t flags; /* enum entry_flag */
    uint32_t owner;
    uint32_t group;
    uint64_t inode;   /* this and the next may be 0, unless it has bytes */
    int64_t ctime_ns; /* which, unlike the other times, no task can set */
    struct extent content;
};

_Static_assert(sizeof(struct entry) == 56 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "it is stored as it is");

static inline bool entry_has_bytes(const struct entry *entry)
{
    return S_ISREG(entry->mode) || S_ISLNK(entry->mode);
}

static inline bool entry_is_recorded(const struct entry *entry)
{
    return !(entry->flags & ENTRY_NO_CONTENT);
}

static inline bool entry_is_unlisted(const struct entry *entry)
{
    return S_ISDIR(entry->mode) && !entry_is_recorded(entry);
}

static inline bool extent_is_same(const struct extent *one, const struct extent *other)
{
    return one->size == other->size &&
           (!one->size || (one->pack == other->pack && one->offset == other->offset));
}
