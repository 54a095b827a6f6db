/* Putting the guards in place, and keeping them there while the host changes its files. */
#pragma once

#include "init/state.h"

struct guard_state {
    uint64_t mount_id;      /* of what covers the path */
    uint64_t missing_since; /* in milliseconds; 0 while something is there */
};

struct guards {
    const struct init *sandbox;
    struct guard_state *states;
};

int guards_apply(const struct init *sandbox, struct guards *out, struct error *error);
/* Covers what has lost its cover, and sets aside what should not be there. */
int guards_restore(struct guards *guards, uint64_t now_ms, struct error *error);
