/* The hashes with which user space fills a plan and the programs search it. */
#pragma once

#include <linux/types.h>

#include "bpf/shared/files.h"
#include "bpf/shared/limits.h"

SHARED_INLINE __u32 anchor_hash(__u32 inode_address, __u32 seed)
{
    return inode_address * seed >> (32 - ANCHOR_INDEX_BITS);
}

/* A name's hash starts as the seed plus its length, and takes in each 8 bytes, zero-padded. */
SHARED_INLINE __u64 name_hash_step(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
    return hash ^ hash >> 29;
}

SHARED_INLINE __u64 name_filter_hash(__u64 first_word, __u32 length)
{
    __u64 hash = (first_word + length) * 0x9e3779b97f4a7c15ULL;
    return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15ULL;
}

SHARED_INLINE __u32 name_filter_cell(__u64 hash)
{
    return (__u32)(hash >> (64 - NAME_FILTER_BITS));
}

/* A denial of reading also denies writing, so the bits for reading include those for writing. */
SHARED_INLINE __u64 name_filter_bits(__u64 hash, __u32 right)
{
    __u64 bits = 1ULL << (hash >> 48 & 63) | 1ULL << (hash >> 42 & 63);
    return right == RIGHT_READ ? bits | 1ULL << (hash >> 36 & 63) : bits;
}

/* `outer` is a name's first or last byte, and `inner` is the byte next to it. */
SHARED_INLINE __u32 affix_cell(__u32 outer, __u32 inner, __u32 is_suffix)
{
    return (is_suffix << 16 | outer << 8 | inner) * 0x9e3779b1U >> (32 - AFFIX_FILTER_BITS);
}
