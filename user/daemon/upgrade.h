/* Taking the scopes over from another build. Both enforce until the new one is in force. */
#pragma once

#include "bpf/shared.h"

/* The table to go on from: this build's, or else another's, whose tasks' marks are copied. */
struct host upgrade_inherit(void);
/* Lifts other builds' scopes, and unloads those that have no sandboxes. */
void upgrade_retire(void);
