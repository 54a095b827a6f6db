/* What init has to tell the launcher. */
#pragma once

#include "engine/landlock/state.h"

/* Waits a little for room, and counts the decision as lost if there is none. */
void notes_send_decision(const struct landlock *sandbox, const struct decision *decision);
/* These never wait: decisions leave them room. */
void notes_send_set_aside(const struct landlock *sandbox, const struct decision *decision);
void notes_send_failure(const struct landlock *sandbox, const struct error *error);
/* In the launcher. 1 if more may wait, 0 if not, or -errno if init has failed. */
int notes_receive(struct landlock *sandbox, struct error *error);
