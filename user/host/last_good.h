/*
 * The last configuration that the daemon put in force, with its policy files. The daemon falls back
 * on it as it starts, and the hook reads it while the daemon is down.
 */
#pragma once

#include "host/config.h"

#define STATE_DIRECTORY "/var/lib/bpfsbx"

int last_good_save(const struct host_config *config, struct error *error);
/* The first copy is the configuration's. False if there is none, or it cannot be read. */
bool last_good_read(file_copies *out);
