/* Loading, attaching and pinning this build's programs. */
#pragma once

#include "base/error.h"

enum {
    POOLED_RING_BYTES = 512 << 10,
    EXTRA_RING_BYTES = 256 << 10,
};

/* Call with the pins' lock held. Leaves nothing behind if it fails. */
int loader_load(int cgroup_tree, struct error *error);
