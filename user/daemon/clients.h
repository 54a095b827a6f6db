/* `exec` for users without root: a helper for each caller, within that user's share. */
#pragma once

#include <sys/types.h>

#include "engine/privileged/programs.h"

struct client {
    pid_t helper; /* 0 if the place is free */
    uid_t uid;
};

struct clients {
    int listener;
    struct client all[MAX_SANDBOXES];
};

/* The daemon's directory must exist. */
int clients_listen(struct clients *out, struct error *error);
/* Takes one waiting caller. Its helper outlives the daemon. */
void clients_accept(struct clients *clients, unsigned per_user, enum engine_kind kind);
void clients_reap(struct clients *clients);
