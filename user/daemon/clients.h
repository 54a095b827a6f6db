/* `exec` for users without root. The daemon only accepts: bpfsbx-helper reads what they send. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct containers;

struct clients {
    bool is_listening;
    int listener;
    int helper; /* the socket to it, or -1. Closing it ends the helper, but not its children */
};

/* Gives a listener in the daemon's directory, or -errno. */
int clients_listen_at(const char *path, mode_t mode, struct error *error);
/* Also starts the helper. The daemon's directory must exist. */
int clients_listen(struct clients *out, struct error *error);
/* Passes one waiting caller to the helper, which is started again if it has died. */
void clients_accept(struct clients *clients, const struct containers *containers,
                    unsigned per_user);
/* Call after CONTROL_BECOME_DAEMON: only a helper that is forked later is outside the scopes. */
void clients_renew_helper(struct clients *clients);
