/* Refusing a call that is aimed at a process outside the sandbox. */
#pragma once

#include "engine/landlock/abi.h"
#include "init/caller.h"

/* Logs the refusal. Gives -EPERM, or CALLER_CONTINUE in audit mode. */
long outsiders_refuse(const struct caller *caller, enum op op, pid_t task, bool is_probe);
/*
 * CALLER_CONTINUE for a member, -ESRCH if no task has the id, and otherwise as above. An id that is
 * not positive is left to the kernel, which takes it for the caller or rejects it.
 */
long outsiders_check(const struct caller *caller, enum op op, pid_t task);
/* The process that a descriptor of the caller's stands for. 0 if none, and -1 if it has ended. */
pid_t outsiders_find_by_fd(const struct caller *caller, int fd);

/* Whether Landlock itself keeps the tasks' signals inside. */
static inline bool signals_are_scoped(const struct caller *caller)
{
    return caller_mode(caller)->abi >= ABI_SCOPES && !caller_mode(caller)->audit;
}
