/* Starting bpfsbx-init, and asking it to start a command. */
#pragma once

#include "engine/landlock/link.h"

/* The launcher's record of one sandbox, in engine->state. */
struct landlock_state {
    struct layout layout;
    struct init_link link;
    int init_end;    /* of the socket, until init has it */
    pid_t init;      /* the launcher's child; 0 before it starts and once it is reaped */
    int init_status; /* as waitpid(2) gave it */
    int last_id;     /* of a command */
};

/* Returns once init has built the mounts. */
int landlock_start_init(struct engine *engine, struct error *error);
/* The engine's `enter`. */
int landlock_start_command(struct engine *engine, const struct spawn_request *request, int *status,
                           struct error *error);
