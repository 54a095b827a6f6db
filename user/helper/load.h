/* Loading, attaching and pinning this build's programs. engine/privileged/loader.h asks for it. */
#pragma once

#include "base/error.h"

/* The process that started this one holds the pins' lock. Leaves nothing behind if it fails. */
int load_programs(struct error *error);
/* Loads the network programs a second time, for the root cgroup, which only scopes need. */
int load_host_programs(struct error *error);
