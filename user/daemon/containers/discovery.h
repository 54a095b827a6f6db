/* Finding running containers in the state of runc and crun, for those that no hook has reported. */
#pragma once

#include "base/hash_table.h"
#include "host/oci.h"

typedef VECTOR(struct oci_container) oci_list;

/* Those that were not in `seen`, which this brings up to date. It never clears *has_failed. */
oci_list discovery_find_new(struct hash_table *seen, bool *has_failed);
