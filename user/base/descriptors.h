/* The descriptors that a command inherits from its caller. All others are closed. */
#pragma once

#include <stddef.h>

enum {
    STDIO_COUNT = 3,
    MAX_KEPT_FDS = 32,
    MAX_INHERITED_FDS = STDIO_COUNT + MAX_KEPT_FDS,
};

/* The standard streams come first. */
struct inherited_fds {
    int items[MAX_INHERITED_FDS];
    size_t count;
};
