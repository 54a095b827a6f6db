/* Starting bpfsbx-init, and asking it to start a command. */
#pragma once

#include "engine/landlock/link.h"

/* The launcher's record of one sandbox, in engine->state. */
struct landlock_state {
    struct landlock_mode mode;
    struct init_link link;
    pid_t init;      /* the launcher's child; 0 before it starts and once it is reaped */
    int init_status; /* as waitpid(2) gave it */
    int last_id;     /* of a command */
};

/* Chooses the mode, and returns once init runs and has been sent the rules. */
int landlock_start_init(struct engine *engine, const struct gateway_routing *routing,
                        struct error *error);
/* The engine's `enter`. */
int landlock_start_command(struct engine *engine, const struct spawn_request *request, int *status,
                           struct error *error);
