/* System V objects and POSIX message queues, where the sandbox has no IPC namespace. */
#pragma once

/* Removes those that the sandbox made. Call it once no task is left. */
void ipc_remove_own(void);
