/* System V objects, of which a sandbox may use only those that it made. Handlers for ipc_calls. */
#pragma once

#include "init/calls.h"

/* A rule's `data` is one of these. */
struct system_v_kind;
extern const struct system_v_kind system_v_memory, system_v_semaphores, system_v_messages;

/* shmget(2), semget(2) and msgget(2). */
call_handler system_v_get;
/* The calls whose first argument is an object's id. */
call_handler system_v_use;
/* shmctl(2), semctl(2) and msgctl(2). */
call_handler system_v_control;

void system_v_remove_own(void);
