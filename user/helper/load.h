/* Loading, attaching and pinning this build's programs. engine/privileged/loader.h asks for it. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* The process that started this one holds the pins' lock. Leaves nothing behind if it fails. */
int load_programs(bool with_scopes, struct error *error);
/*
 * Replaces the programs if they were loaded without scopes. Then loads the network programs a
 * second time, for the root cgroup.
 */
int load_host_programs(struct error *error);
