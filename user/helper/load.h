/* Loading, attaching and pinning this build's programs. engine/privileged/loader.h asks for it. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Both run under the pins' lock, which this process inherits. This leaves nothing if it fails. */
int load_programs(bool with_scopes, struct error *error);
/*
 * Replaces the programs if they were loaded without scopes. Then loads the network programs a
 * second time, for the root cgroup.
 */
int load_host_programs(struct error *error);
