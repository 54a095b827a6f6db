/* Resolving a path one part at a time, for those that may pass through /proc/self. */
#pragma once

#include "init/files/lookup.h"

/* openat2(2) with O_PATH. Gives a descriptor or -errno. */
int walk_open(int directory, const char *path, int flags, uint64_t resolve);
/* Fills in `object` and `status`, and `parent` and `name` where the last part has them. */
int walk_path(const struct caller *caller, int base, const char *path, unsigned flags,
              uint64_t resolve, struct lookup *out);
