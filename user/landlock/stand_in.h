/* The process that the launcher takes for the command. */
#pragma once

#include <sys/types.h>

/* Over the link go signal numbers to the warden, and the command's wait statuses back. */
__attribute__((noreturn)) void stand_in_run(pid_t warden, int link);
