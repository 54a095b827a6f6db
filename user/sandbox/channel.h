/* Messages between a launcher and its keeper, over a unix stream socket. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "engine/plan.h"

enum message_type {
    /* Requests. Each gets one MESSAGE_REPLY. */
    MESSAGE_OPEN = 1, /* struct open_request */
    MESSAGE_LIMIT,    /* struct limit_request */
    MESSAGE_INSTALL,  /* a packed plan, with its descriptors */
    MESSAGE_ADMIT,    /* a pidfd */
    MESSAGE_END,      /* the reply holds a struct cell_outcome, and comes after the last event */
    /* From the keeper. */
    MESSAGE_REPLY, /* int32_t errno, then a result or the error's text */
    MESSAGE_EVENT, /* struct event */
    MESSAGE_LOST,  /* uint64_t */
};

enum {
    MESSAGE_MAX_FDS = MAX_ANCHORS + STDIO_COUNT,
    MESSAGE_MAX_BYTES = 16 << 20,
};

struct message {
    uint32_t type;
    struct buffer body;
    int fds[MESSAGE_MAX_FDS];
    size_t fd_count;
};

struct open_request {
    char build[32]; /* both sides must mean the same by every structure */
    char name[64];
    char run_directory[64];
};

struct limit_request {
    uint64_t kind;
    uint64_t value;
};

/* Each gives 0 or -errno; -ECONNRESET when the other side is gone. */
int channel_send(int socket, enum message_type type, const void *body, size_t length,
                 const int *fds, size_t fd_count);
/* Replaces what the message held. */
int channel_receive(int socket, struct message *message);
void message_free(struct message *message);

/* Several messages with no descriptors can be queued, and written at once. */
void channel_queue(struct buffer *queue, enum message_type type, const void *body, size_t length);
int channel_flush(int socket, struct buffer *queue);

int channel_send_plan(int socket, const struct compiled_plan *plan);
/* Checks only the form: whatever a plan says, it binds no one but its own sandbox. */
struct compiled_plan *message_take_plan(struct message *message);
