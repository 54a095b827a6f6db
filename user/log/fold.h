/* Counts the repeats of recent decisions, in a fixed amount of memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/alloc.h"
#include "base/buffer.h"

struct fold_entry {
    uint64_t hash;
    uint32_t offset; /* into texts */
    uint32_t length;
    uint64_t repeats;
    struct timespec last;
};

/* All zeroes is empty. */
struct fold {
    VECTOR(struct fold_entry) entries; /* in the order first seen */
    struct buffer texts;
    uint16_t *slots; /* an entry's index plus one, or 0 */
};

/* Counts a repeat and returns true, or remembers a new text. The fold must not be full. */
bool fold_repeats(struct fold *fold, const struct buffer *text, struct timespec time);
bool fold_is_full(const struct fold *fold);
void fold_clear(struct fold *fold);
void fold_free(struct fold *fold);
