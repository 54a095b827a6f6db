/* Messages between bpfsbx's processes, over a unix stream socket. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#include "base/buffer.h"
#include "engine/bpf/plan.h"
#include "engine/privileged/programs.h"

enum message_type {
    /* Requests. Each gets one MESSAGE_REPLY. */
    MESSAGE_OPEN = 1,       /* struct open_request; the reply holds a struct open_reply */
    MESSAGE_LIMIT,          /* struct limit_request */
    MESSAGE_INSTALL,        /* a packed plan, with its descriptors */
    MESSAGE_USER_NAMESPACE, /* the reply carries one */
    MESSAGE_ADMIT,          /* a pidfd */
    MESSAGE_END, /* the reply holds a struct limit_counts, and comes after the last event */
    /* Requests to a control socket: a name and then any options, each with a NUL after it. */
    MESSAGE_DESCRIBE, /* the reply holds a JSON array */
    MESSAGE_KILL,
    MESSAGE_RELOAD, /* the reply holds any warnings, each with a NUL after it */
    MESSAGE_FOLLOW, /* the log's lines follow the reply */
    /* Answers. */
    MESSAGE_REPLY, /* int32_t errno, then a result or the error's text */
    MESSAGE_EVENT, /* struct event */
    MESSAGE_LOST,  /* uint64_t */
};

enum {
    MESSAGE_MAX_FDS = MAX_ANCHORS + MAX_INHERITED,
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
    uint32_t kind; /* enum engine_kind */
};

struct open_reply {
    uint32_t kind;
    uint32_t is_new;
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

/* A reply holds the error's text if result is not 0, and else the body and any descriptor. */
void channel_reply(int socket, int result, const struct error *error, const struct buffer *body,
                   int fd);
/* Gives a reply's result, and leaves its body in the message. */
int message_take_result(struct message *message, struct error *error);
/* Who is at the other end; a uid of -1 if that cannot be told. */
struct ucred channel_peer(int socket);
/* Bounds the wait for each read and write. */
void channel_set_timeout(int socket, int seconds);

/* Several messages with no descriptors can be queued, and written at once. */
void channel_queue(struct buffer *queue, enum message_type type, const void *body, size_t length);
int channel_flush(int socket, struct buffer *queue);

/* Fills in the record's name and run directory. -EPROTONOSUPPORT for another build's request. */
int message_read_open(const struct message *message, struct slot_record *record,
                      enum engine_kind *kind, struct error *error);
bool message_read_limit(const struct message *message, struct limit_request *out);
/* The words of a request to a control socket. False unless there is at least the name. */
bool message_read_words(const struct message *message, string_list *out);

int channel_send_plan(int socket, const struct compiled_plan *plan);
/* Checks only the form: installing keeps a plan from binding any but its own sandbox. */
struct compiled_plan *message_take_plan(struct message *message);
