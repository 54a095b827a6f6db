/* What init tells the launcher. Init never waits for long, since the launcher may be stopped. */
#pragma once

#include "init/state.h"

/* Waits a little for room, and counts the decision as lost if there is none. */
void launcher_send_decision(const struct init *sandbox, struct decision *decision);
void launcher_send_failure(const struct error *error);
