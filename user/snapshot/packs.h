/*
 * A workspace's pack files. Each scan appends what has changed to one new pack, which is much
 * quicker than making a file for each. Functions give 0 or -errno.
 */
#pragma once

#include "base/alloc.h"
#include "base/buffer.h"
#include "snapshot/entry.h"
#include "snapshot/progress.h"

/* Only the holder of the workspace's lock has it, and a later one replaces what a kill left. */
#define PACK_UNFINISHED "new.pack"

enum {
    OPEN_PACKS = 32
};

struct pack_use {
    uint64_t pack;
    uint64_t bytes;
};

typedef VECTOR(struct pack_use) pack_uses;

/* All zeroes but for `directory`, which is borrowed. */
struct packs {
    int directory;
    struct {
        uint64_t id; /* 0 for a free slot */
        int fd;
    } open[OPEN_PACKS];
    size_t next_slot;

    uint64_t new_id; /* of the pack that is being written, or 0 */
    int new_fd;
    bool is_withdrawn;
    uint64_t new_size;     /* with what is still in `pending` */
    struct buffer pending; /* small pieces, gathered into few writes */
    struct progress progress;
};

/* It needs the workspace's lock until packs_close, which drops the pack unless it was kept. */
int packs_begin(struct packs *packs);
int packs_add_bytes(struct packs *packs, const void *bytes, size_t size, struct extent *out);
/* Copies at most `size` bytes from the file's start. */
int packs_add_file(struct packs *packs, int fd, uint64_t size, struct extent *out);
int packs_keep(struct packs *packs);
/* Takes the new pack out of the store. It can still be read, without the lock, until packs_close.
 */
void packs_withdraw(struct packs *packs);
void packs_close(struct packs *packs);

/* Replaces what `out` held. */
int packs_read(struct packs *packs, const struct extent *extent, struct buffer *out);
/* Writes from the file's start. */
int packs_copy_out(struct packs *packs, const struct extent *extent, int fd);
/* These are false on an error too. */
bool packs_match_file(struct packs *packs, const struct extent *extent, int fd);
bool packs_match(struct packs *packs, const struct extent *one, const struct extent *other);

char *pack_name(uint64_t id);
/* -1 if there is no such pack. */
int64_t pack_size(int directory, uint64_t id);
/* Waits until it is on the disk. */
int pack_sync(int directory, uint64_t id);
void pack_uses_add(pack_uses *uses, uint64_t pack, uint64_t bytes);
