/* The tasks that the launcher inherits when init dies and there is no pid namespace. */
#pragma once

#include <sys/types.h>

/* Makes this process a subreaper. Call it before init is started. 0 or -errno. */
int orphans_adopt(void);
/* For a child that is no task but has a seccomp filter of its own, such as the gateway. */
void orphans_spare(pid_t child);
/* Kills and reaps the tasks. Call it once init is reaped. It does nothing without orphans_adopt. */
void orphans_kill(void);
