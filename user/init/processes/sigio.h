/* The signals that the kernel sends for a descriptor. These are handlers for process_calls. */
#pragma once

#include "init/calls.h"

/* fcntl(F_SETOWN) */
call_handler sigio_set_owner;
/* fcntl(F_SETOWN_EX), and the ioctls FIOSETOWN and SIOCSPGRP. */
call_handler sigio_set_owner_from_memory;
/* fcntl(F_SETSIG) */
call_handler sigio_set_signal;
