/*
 * Reading the host configuration. Tasks and other users can write a scope's policy and its git
 * files, so the daemon leaves those to a loader: an unprivileged child, one for each scope and
 * for each container.
 */
#pragma once

#include "daemon/daemon.h"

/*
 * As fit_load_config, from the copies unless they are NULL. A scope whose loader crashes, hangs or
 * answers nonsense is closed.
 */
int loader_load_config(const struct daemon *daemon, const file_copies *copies,
                       struct host_config *out, struct error *error);
/* As host_scope_load_for_container, with this directory as the loader's root. */
int loader_load_for_container(const struct daemon *daemon, const struct host_config *config,
                              const struct host_scope *scope, int root, struct host_scope *out,
                              struct error *error);
