/* Asking the evaluator about a real object, and logging its verdict. */
#pragma once

#include "init/files/lookup.h"

/*
 * Gives 0 or -errno, and always 0 in audit mode. `op` is OP_READ, OP_WRITE, OP_EXEC, OP_ATTR,
 * OP_REMOVE, or OP_CONNECT or OP_SEND for an outside unix socket.
 */
int check_file(const struct caller *caller, enum op op, const struct lookup *file);
/* The same for a name that is about to be made, with this S_IFMT type. */
int check_create(const struct caller *caller, const struct lookup *place, mode_t type);
