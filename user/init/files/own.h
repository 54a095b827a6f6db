/* What the sandbox has made: its entries in shared directories, and what it removes at its end. */
#pragma once

#include "init/files/lookup.h"

/* Call it after making `name` in `parent`, or a terminal. `fd` is the new object, or -1. */
void own_note_created(const struct caller *caller, const struct lookup *place, int fd);
/* Call it once no task is left. */
void own_remove_all(const struct init *sandbox);
