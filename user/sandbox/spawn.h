/* Starting the command inside its sandbox. */
#pragma once

#include <signal.h>

#include "base/descriptors.h"
#include "engine/helper/helper.h"
#include "engine/landlock/landlock.h"

struct spawn_options {
    char *const *command;
    char *const *environment;
    const struct account *user;
    const struct inherited_fds *fds;
    struct landlock *landlock;   /* NULL unless that engine confines files */
    const sigset_t *signal_mask; /* the caller's */
    bool ignores_children;       /* the caller had SIGCHLD ignored */
};

/* Gives the pid once the command runs. On failure, `status` is what bpfsbx should exit with. */
pid_t spawn_command(struct helper *helper, const struct spawn_options *options, int *status,
                    struct error *error);
