/*
 * A set of byte strings that numbers its keys 1, 2, 3... in the order they were added. For a map,
 * keep the values in a VECTOR beside it, at index number - 1. Each table hashes with its own random
 * secret, so a task that chooses the keys cannot make them collide.
 */
#pragma once

#include <stdint.h>

#include "base/alloc.h"
#include "base/buffer.h"

struct hash_entry {
    size_t offset; /* of the key in `keys` */
    size_t length;
    uint32_t hash;
    uint32_t next; /* the number of the next entry in the same bucket, or 0 */
};

/* All zeroes is an empty table. */
struct hash_table {
    VECTOR(struct hash_entry) entries; /* entries.count is the number of keys */
    struct buffer keys;                /* a copy of each key, followed by a NUL */
    uint32_t *buckets;                 /* the number of each bucket's first entry, or 0 */
    size_t bucket_count;               /* a power of two */
    uint64_t secret;
};

/* Returns the key's number. A new key is copied, and its number is the new entries.count. */
uint32_t hash_table_add(struct hash_table *table, const void *key, size_t length);
/* Returns the key's number, or 0 if it is absent. */
uint32_t hash_table_find(const struct hash_table *table, const void *key, size_t length);
/* The key with this number, which must exist. The pointer is valid until the table changes. */
const char *hash_table_key(const struct hash_table *table, size_t number);
/* Removes every key and keeps the memory. */
void hash_table_clear(struct hash_table *table);
void hash_table_free(struct hash_table *table);
