/* Binds the gateway's listeners and starts its process. */
#pragma once

#include "sandbox/gateway/link.h"

struct gateway_process {
    int pidfd;
    int channel; /* the launcher's end of the socket pair */
    struct gateway_ports ports;
};

/*
 * Does not wait for the child. Only the child holds the listeners, so they close if it dies. Unless
 * is_urgent, it delays its exec until the first query or connection, or for 50 ms.
 */
int gateway_process_start(const struct gateway_options *options, bool is_urgent,
                          struct gateway_process *out, struct error *error);
/* Kills the process if it still runs, and reaps it. Gives the signal that ended it, or 0. */
int gateway_process_end(struct gateway_process *process);
