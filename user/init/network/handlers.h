/* The handlers in network_calls. */
#pragma once

#include "init/caller.h"

call_handler handle_socket;          /* create.c */
call_handler handle_socketpair;      /* create.c */
call_handler handle_setsockopt;      /* options.c */
call_handler handle_connect;         /* connect.c */
call_handler handle_bind;            /* bind.c */
call_handler handle_listen;          /* listen.c */
call_handler handle_accept;          /* listen.c */
call_handler handle_send;            /* send.c */
call_handler handle_receive;         /* receive.c */
call_handler handle_name;            /* names.c */
call_handler handle_shared_fd_table; /* task_socket.c */
