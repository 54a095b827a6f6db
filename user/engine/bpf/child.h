/* The bpf engine's commands, which are the launcher's own children. Their id is their pid. */
#pragma once

#include "engine/engine.h"

int child_enter(struct engine *engine, const struct spawn_request *request, int *status,
                struct error *error);
void child_signal(struct engine *engine, int id, int number);
int child_next_event(struct engine *engine, struct command_event *out, struct error *error);
