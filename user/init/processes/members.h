/* Which processes are the sandbox's: init's descendants, since init is their subreaper. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Takes a process or thread id. False for init itself and its threads. */
bool members_include(pid_t task);
/* Kills and reaps them all, however fast they fork. For init's main thread, at its end. */
void members_kill_all(void);
