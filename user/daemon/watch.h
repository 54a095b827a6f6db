/* `daemon --watch`. It follows symlinks each time, since Kubernetes swaps one to change a file. */
#pragma once

#include "base/hash_table.h"
#include "host/config.h"

/* Call just before loading the configuration, so that a change during the load is not missed. */
void watch_note_config(struct hash_table *versions, const char *path);
/* Call afterwards, with the configuration that is in force. */
void watch_note_policies(struct hash_table *versions, const struct host_config *config);
bool watch_sees_change(const struct hash_table *versions, const char *path,
                       const struct host_config *config);
