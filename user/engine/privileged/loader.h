/* Loading, attaching and pinning this build's programs. */
#pragma once

#include "engine/privileged/programs.h"

enum {
    RING_BYTES = 256 << 10,
};

/* Call with the pins' lock held. Leaves nothing behind if it fails. */
int loader_load(enum engine_kind kind, int cgroup_tree, struct error *error);
/* Attaches what only scopes need, such as network programs at the root cgroup, unless it is. */
int loader_attach_to_host(struct error *error);
