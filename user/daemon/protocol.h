/* The one message that a loader sends the daemon: a scope's policy, or why there is none. */
#pragma once

#include "host/config.h"
#include "ipc/message.h"

enum {
    /* An errno and a text. If the errno is 0, the state and the policy follow. */
    LOADER_RESULT = MESSAGE_FIRST_TYPE,
};

/* `result` and `error` are those of host_guard_load. */
void loader_write_result(struct buffer *body, int result, const struct error *error,
                         const struct host_scope *scope);
/*
 * Fills in the scope's policy, state and fault, or else *result and the error. The loader has read
 * what tasks wrote, so this gives false for anything that the compiler or the gateway relies on
 * never to see.
 */
bool loader_read_result(const struct message *message, struct host_scope *scope, int *result,
                        struct error *error);
