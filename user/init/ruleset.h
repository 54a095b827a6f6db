/*
 * The two Landlock domains. Init's bounds what a fault in the broker could open. The commands' lies
 * inside it, and has no right to change anything, since the broker makes every change for them.
 */
#pragma once

#include "init/streams.h"

/* Confines init, which must have no other thread yet, and sets the sandbox's `ruleset`. */
int ruleset_prepare(struct init *sandbox, const struct streams *streams, struct error *error);
int ruleset_enforce(int ruleset, struct error *error);
