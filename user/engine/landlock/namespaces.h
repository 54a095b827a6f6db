/* Starting a child, in namespaces of its own if asked. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Ends in exec(2), or gives 0 or -errno. It runs on the caller's memory, as after vfork(2). */
typedef int child_function(void *context, struct error *error);

/*
 * Returns once the child has passed exec(2) or ended, with its pid for the caller to reap. If it
 * failed, it is reaped here and this gives -errno. The caller must have only one thread.
 *
 * The namespaces are for pids, mounts and IPC. Unless the caller is root they belong to a new user
 * namespace, in which the child keeps its ids and has every capability.
 */
pid_t namespaces_spawn(bool wants_namespaces, child_function *run, void *context,
                       struct error *error);
