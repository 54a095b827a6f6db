/* Init's copy of a struct msghdr in a task's memory. Functions give 0 or -errno. */
#pragma once

#include "base/alloc.h"
#include "base/buffer.h"
#include "init/network/peer.h"

struct task_message {
    struct msghdr header; /* its pointers are addresses in the task */
    struct iovec *pieces; /* so are these */
    size_t length;        /* of all the pieces */
    /* For sending. */
    struct peer peer;
    struct buffer control; /* with init's numbers for the descriptors */
    VECTOR(int) fds;
    bool has_route; /* a control message may hold a source route */
};

#define TASK_MESSAGE_INIT                                                                          \
    {                                                                                              \
        .peer = PEER_INIT                                                                          \
    }
#define AUTO_MESSAGE AUTO(task_message_free)

/* Reads the header and the list of pieces. */
int task_message_read(const struct caller *caller, uint64_t address, struct task_message *out);
/* The same from the arguments of sendto(2) or recvfrom(2), but for the address's length. */
void task_message_of_call(const struct caller *caller, struct task_message *out);
/* Reads the address and the control messages. */
int task_message_read_extras(const struct caller *caller, struct task_message *message);
void task_message_free(struct task_message *message);
