#pragma once

#include <sys/wait.h>

/* What a shell makes of the wait status of a process that has ended. */
static inline int exit_status_of(int wait_status)
{
    const int signal_base = 128;
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : signal_base + WTERMSIG(wait_status);
}
