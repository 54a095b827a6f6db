/* Binds the gateway's listeners and starts its process. */
#pragma once

#include "sandbox/gateway/link.h"

struct gateway_process {
    int pidfd;
    int channel;
    struct gateway_ports ports;
};

/*
 * Does not wait. The listeners are the child's alone, so they close if it dies. Unless is_urgent,
 * the child loads the program at the first query or connection, or after a moment.
 */
int gateway_process_start(const struct account *user, bool relays, bool is_urgent,
                          struct gateway_process *out, struct error *error);
/* Kills the process if it still runs, and reaps it. Gives the signal that ended it, or 0. */
int gateway_process_end(struct gateway_process *process);
