/* Taking the scopes over from another build. Both enforce until the new one is in force. */
#pragma once

#include "base/error.h"
#include "bpf/shared.h"

/*
 * Gives the table to go on from: this build's, or else another's, whose tasks' marks are copied.
 * Fails if scopes may be in force and cannot be taken over, since a task that has left its cgroup
 * or changed its uid is held by its mark alone.
 */
int upgrade_inherit(struct host *out, struct error *error);
/* Lifts other builds' scopes, and unloads those that have no sandboxes. */
void upgrade_retire(void);
