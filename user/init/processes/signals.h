/* Signals reach the sandbox's own processes only. These are handlers for process_calls. */
#pragma once

#include "init/calls.h"

call_handler signals_kill;
/* tkill(2) and rt_sigqueueinfo(2), which take one id and then the signal. */
call_handler signals_send_to_task;
/* tgkill(2) and rt_tgsigqueueinfo(2). */
call_handler signals_send_to_thread;
call_handler signals_send_by_fd;
