/* What Landlock has gained since the oldest headers that we build with. */
#pragma once

#include <linux/landlock.h>
#include <stdint.h>

/* The first ABI with each feature. */
enum {
    ABI_MOVES = 2,
    ABI_TRUNCATE = 3,
    ABI_SCOPES = 6,
    ABI_UNIX_PATHS = 9,
};

#define ACCESS_TRUNCATE (1ULL << 14)
#define ACCESS_RESOLVE_UNIX (1ULL << 16)
#define SCOPE_ABSTRACT_SOCKETS (1ULL << 0)
#define SCOPE_SIGNALS (1ULL << 1)

struct ruleset_attributes {
    uint64_t files;
    uint64_t network;
    uint64_t scopes;
};
