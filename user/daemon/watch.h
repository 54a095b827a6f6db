/* `daemon --watch`. It follows symlinks each time, since Kubernetes swaps one to change a file. */
#pragma once

#include "base/hash_table.h"
#include "host/config.h"

struct file_version {
    uint64_t parts[5]; /* all 0 if the file is missing */
};

/* All zeroes watches nothing. */
struct watch {
    struct hash_table paths;
    VECTOR(struct file_version) versions; /* one for each of the paths */
    uint64_t retry_ms; /* when to load again after a failure, whose cause may be any file; or 0 */
};

/*
 * Call these around a load, so that a change during it is not missed. Each takes the configuration
 * in force, or NULL.
 */
void watch_begin(struct watch *watch, const char *path, const struct host_config *config);
void watch_end(struct watch *watch, const struct host_config *config, bool has_failed);
bool watch_wants_reload(const struct watch *watch);
