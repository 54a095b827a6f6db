/* Finding the task behind a client of the gateway, which itself sees only a socket. */
#pragma once

#include "sandbox/gateway/protocol.h"

struct sandbox;

/* As in struct decision. All zeroes where the task is not known. */
struct socket_owner {
    uint32_t pid;
    char comm[16];
    uint32_t reaper;
    uint32_t command_id;
};

/* It finds none if the socket is closed by now, or its process cannot be traced. */
struct socket_owner socket_owner_find(struct sandbox *sandbox, const struct gateway_client *client);
/* The decision borrows the owner's comm. */
void socket_owner_describe(const struct socket_owner *owner, struct decision *out);
/* A gateway_watcher's find_task, with the sandbox as its context. */
void socket_owner_find_task(void *context, const struct gateway_client *client,
                            struct decision *out);
