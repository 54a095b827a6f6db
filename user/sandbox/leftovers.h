/* Removing what an ended sandbox made outside its grants. Needs root. */
#pragma once

#include "engine/engine.h"

/* Files and IPC objects go with the rights of the sandbox's user. Reports what will not go. */
void leftovers_remove(const struct engine *engine, const struct slot *slot);
