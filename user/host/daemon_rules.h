/* The rules that the daemon adds to a scope of this machine's own processes. */
#pragma once

#include "host/config.h"

/* Lets its tasks run `bpfsbx exec`, and keeps them from changing the daemon's sockets and state. */
void host_add_daemon_rules(struct host_scope *scope, const char *cli_path);
