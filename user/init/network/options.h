/* The options and control messages with which a packet would escape the address rules. */
#pragma once

#include "init/caller.h"

/* Whether this option or control message can hold a source route. */
bool options_can_route(int level, int name);
/* Logs its use. Gives -EPERM, or 0 in audit mode. */
int options_refuse_route(const struct caller *caller);
