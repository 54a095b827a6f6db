/* Binds the gateway's listeners and starts its process. */
#pragma once

#include <signal.h>

#include "sandbox/gateway/link.h"

#define GATEWAY_WAKE_SIGNAL SIGURG

struct gateway_process {
    pid_t pid;
    int pidfd;
    int channel; /* the launcher's end of the socket pair */
    struct gateway_ports ports;
};

/*
 * Does not wait for the child. Only the child holds the listeners, so they close if it dies. It
 * delays its exec until the first query, connection or GATEWAY_WAKE_SIGNAL, or for 50 ms.
 */
int gateway_process_start(const struct gateway_options *options, struct gateway_process *out,
                          struct error *error);
void gateway_process_wake(const struct gateway_process *process);
/* Kills the process if it still runs, and reaps it. Gives the signal that ended it, or 0. */
int gateway_process_end(struct gateway_process *process);
