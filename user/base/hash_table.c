#include "base/hash_table.h"

#include <endian.h>
#include <string.h>
#include <sys/random.h>

#define PRIME ((UINT64_C(1) << 61) - 1)

enum {
    WORD_BYTES = 7, /* the most that always gives a value below PRIME */
    FIRST_BUCKET_COUNT = 64,
};

/* hash * secret + word modulo PRIME, partly reduced: below 2^63, as the secret is below 2^60. */
static uint64_t hash_step(uint64_t hash, uint64_t secret, uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)hash * secret;
    return ((uint64_t)product & PRIME) + (uint64_t)(product >> 61) + word;
}

/*
 * Carter and Wegman's polynomial hash: the key's length and words are the coefficients, and the
 * secret is the point of evaluation. Two different keys collide for very few secrets.
 */
static uint32_t hash_key(uint64_t secret, const uint8_t *key, size_t length)
{
    uint64_t hash = length;
    uint64_t word;
    for (; length >= sizeof(word); key += WORD_BYTES, length -= WORD_BYTES) {
        memcpy(&word, key, sizeof(word));
        hash = hash_step(hash, secret, le64toh(word) << 8 >> 8);
    }
    for (word = 0; length; length--)
        word = word << 8 | *key++;
    return (uint32_t)hash_step(hash_step(hash, secret, word), secret, 0);
}

static uint32_t *bucket_of(const struct hash_table *table, uint32_t hash)
{
    return &table->buckets[hash & (table->bucket_count - 1)];
}

static uint32_t find(const struct hash_table *table, uint32_t hash, const void *key, size_t length)
{
    for (uint32_t number = *bucket_of(table, hash); number;) {
        const struct hash_entry *entry = &table->entries.items[number - 1];
        if (entry->hash == hash && entry->length == length &&
            !memcmp(table->keys.data + entry->offset, key, length))
            return number;
        number = entry->next;
    }
    return 0;
}

static uint32_t link_entry(struct hash_table *table, struct hash_entry *entry)
{
    uint32_t *bucket = bucket_of(table, entry->hash);
    entry->next = *bucket;
    return *bucket = (uint32_t)(entry - table->entries.items) + 1;
}

static void grow(struct hash_table *table)
{
    if (!table->buckets && getrandom(&table->secret, sizeof(table->secret), GRND_INSECURE) < 0)
        abort();
    table->secret &= PRIME >> 1;
    table->bucket_count = table->buckets ? 4 * table->bucket_count : FIRST_BUCKET_COUNT;
    free(table->buckets);
    table->buckets = xcalloc(table->bucket_count, sizeof(*table->buckets));
    VECTOR_FOR_EACH (entry, &table->entries)
        link_entry(table, entry);
}

uint32_t hash_table_add(struct hash_table *table, const void *key, size_t length)
{
    if (table->entries.count == table->bucket_count)
        grow(table);
    uint32_t hash = hash_key(table->secret, key, length);
    uint32_t number = find(table, hash, key, length);
    if (number)
        return number;
    struct hash_entry *entry = VECTOR_PUSH(&table->entries);
    *entry = (struct hash_entry){.offset = table->keys.length, .length = length, .hash = hash};
    buffer_add(&table->keys, key, length);
    buffer_add_char(&table->keys, '\0');
    return link_entry(table, entry);
}

uint32_t hash_table_find(const struct hash_table *table, const void *key, size_t length)
{
    return table->buckets ? find(table, hash_key(table->secret, key, length), key, length) : 0;
}

const char *hash_table_key(const struct hash_table *table, size_t number)
{
    return table->keys.data + table->entries.items[number - 1].offset;
}

void hash_table_clear(struct hash_table *table)
{
    if (table->entries.count)
        memset(table->buckets, 0, table->bucket_count * sizeof(*table->buckets));
    table->entries.count = 0;
    table->keys.length = 0;
}

void hash_table_free(struct hash_table *table)
{
    free(table->entries.items);
    free(table->buckets);
    buffer_free(&table->keys);
    *table = (struct hash_table){0};
}
