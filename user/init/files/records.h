/* What the broker remembers about files, by inode. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum record_flag {
    RECORD_ENTRY = 1 << 0,     /* a task put it at the top of a shared directory */
    RECORD_TEMPORARY = 1 << 1, /* the sandbox made it, in a place that is cleared at the end */
    RECORD_LINKED_IN = 1 << 2, /* a task gave it a second name in such a place */
    RECORD_REMOVED = 1 << 3,   /* it has no name, though a task may still have it open */
};

enum {
    RECORD_NAMES = 4
};

struct record {
    uint64_t device;
    uint64_t inode;
    int64_t birth_ns; /* tells it from an earlier file with the number; 0 if it is not known */
    uint32_t links;   /* as the file had when the record was read */
    uint32_t
        own_links;  /* how many it may have with none made outside; 0 if no task has linked it */
    unsigned flags; /* enum record_flag */
    uint32_t names[RECORD_NAMES]; /* hashes of the latest that tasks gave it, or 0 */
};

/* The record for a name, or with "" for the descriptor. Its flags are 0 if there is none. */
bool record_read(int directory, const char *name, struct record *out);
/* Changes the stored record of the file that `file` was read for. */
void record_change(const struct record *file, unsigned set, unsigned clear, int more_own_links);
/* Notes that a task gave the file this name, if the file has a stored record. */
void record_add_name(const struct record *file, const char *name);
/* Whether tasks have named the file, and this name is none of theirs. */
bool record_was_renamed(const struct record *file, const char *name);
