/* One change as a unified diff, in which the task's bytes stay text. */
#pragma once

#include "log/describe.h"
#include "snapshot/changes.h"

void patch_format(struct packs *packs, const struct change *change, const struct palette *palette,
                  struct buffer *out);
