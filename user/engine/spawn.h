/* The last step of starting a command, in a process that is already confined. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/descriptors.h"
#include "base/error.h"

struct spawn_request {
    char *const *arguments;   /* ends with NULL, like the next */
    char *const *environment; /* its PATH finds the program */
    const struct inherited_fds *fds;
    const char *directory; /* NULL for the launcher's */
    const sigset_t *signal_mask;
    bool ignores_children; /* SIGCHLD is to be ignored, as it was in the caller */
};

/* The value of PATH in a request's environment, or NULL. */
const char *spawn_search_path(char *const *environment);
/* Gives each of `fds` its number, and moves *other out of their way. 0, or -1 and errno. */
int spawn_install_fds(const struct inherited_fds *numbers, int *fds, int *other);
/*
 * Becomes the command. Returns only if it fails, with the status for bpfsbx to exit with. It does
 * not use the heap, which may be the launcher's.
 */
int spawn_exec(const struct spawn_request *request, struct error *error);
