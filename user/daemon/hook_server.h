/* The socket at which `bpfsbx hook` reports a container. Only root may use it. */
#pragma once

#include "daemon/daemon.h"

/* Serves one waiting hook. */
void hook_server_answer(struct daemon *daemon);
