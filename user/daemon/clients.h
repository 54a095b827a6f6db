/* `exec` for users without root: a keeper for each caller, within that user's share. */
#pragma once

#include <sys/types.h>

#include "engine/privileged/programs.h"

struct tenant {
    pid_t keeper; /* 0 if the place is free */
    uid_t uid;
};

struct tenants {
    int listener;
    struct tenant all[MAX_SANDBOXES];
};

/* The daemon's directory must exist. */
int tenants_listen(struct tenants *out, struct error *error);
/* Takes one waiting caller. Its keeper outlives the daemon. */
void tenants_accept(struct tenants *tenants, unsigned per_user, enum engine_kind kind);
void tenants_reap(struct tenants *tenants);
