/* A quick hash for tables whose size is bounded, so that chosen collisions cost little. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

static inline uint64_t hash_bytes(uint64_t seed, const char *bytes, size_t length)
{
    uint64_t hash = hash_mix(seed, length);
    uint64_t word;
    for (; length >= sizeof(word); bytes += sizeof(word), length -= sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        hash = hash_mix(hash, word);
    }
    for (word = 0; length; length--)
        word = word << 8 | (unsigned char)*bytes++;
    return hash_mix(hash_mix(hash, word), 0);
}
