/* Which changes would run code when the user next works in the project, unconfined. */
#pragma once

#include "snapshot/changes.h"

/* Says why, or gives NULL. */
char *runs_outside_reason(struct packs *packs, const struct change *change);
