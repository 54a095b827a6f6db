#pragma once

#include <sys/wait.h>

/* Converts a wait status to an exit status as a shell does. */
static inline int exit_status_of(int wait_status)
{
    const int signal_base = 128;
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : signal_base + WTERMSIG(wait_status);
}
