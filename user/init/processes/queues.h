/* POSIX message queues, of which a sandbox may use only those that it made. */
#pragma once

#include "init/calls.h"

call_handler queues_open;
call_handler queues_unlink;

void queues_remove_own(void);
