/* When init looks over the guards and the granted files. */
#pragma once

#include "init/guards.h"
#include "init/regrant.h"
#include "init/watch.h"

struct patrol {
    struct guards guards;
    granted_file_list files;
    watch_list watches;
    uint64_t next_ms;
    uint64_t rested_ms; /* no round starts sooner */
};

void patrol_start(struct patrol *patrol);
/* A watched directory has changed. */
void patrol_hasten(struct patrol *patrol);
int patrol_wait_ms(const struct patrol *patrol);
/* Does nothing unless a round is due. */
int patrol_make_round(struct patrol *patrol, struct error *error);
