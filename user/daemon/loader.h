/*
 * Reading the host configuration. Tasks and other users can write a scope's policy and its git
 * files, so the daemon leaves those to a loader: an unprivileged child, one for each scope.
 */
#pragma once

#include "daemon/daemon.h"

/* As fit_load_config. A scope whose loader crashes, hangs or answers nonsense is closed. */
int loader_load_config(const struct daemon *daemon, struct host_config *out, struct error *error);
