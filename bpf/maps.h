/* Defining a map, and looking a key up in it. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/* Weak, so that the linker merges each file's copy into one map. */
#define DEFINE_MAP(name, map_type, key_type, value_type, entries, flags)                           \
    struct {                                                                                       \
        __uint(type, map_type);                                                                    \
        __uint(max_entries, entries);                                                              \
        __uint(map_flags, flags);                                                                  \
        __type(key, key_type);                                                                     \
        __type(value, value_type);                                                                 \
    } name SEC(".maps") __weak

/* A table of the plans. It is a trie, since an empty hash table takes 16 bytes for each entry. */
#define DEFINE_TABLE(name, key_type, value_type, room)                                             \
    DEFINE_MAP(name, BPF_MAP_TYPE_LPM_TRIE, key_type, value_type, 2 * (room), BPF_F_NO_PREALLOC)

/* The verifier of Linux 6.1 rejects a key that points into a global function's argument. */
#define LOOK_UP(map, key)                                                                          \
    ({                                                                                             \
        __typeof__(key) key_copy = (key);                                                          \
        bpf_map_lookup_elem(&(map), &key_copy);                                                    \
    })
