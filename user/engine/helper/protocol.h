/* What a launcher may ask of its helper, and what it is sent back. */
#pragma once

#include "engine/bpf/plan.h"
#include "engine/privileged/programs.h"
#include "ipc/message.h"

enum helper_message {
    /* Requests. Each gets one MESSAGE_REPLY. */
    MESSAGE_OPEN = MESSAGE_FIRST_TYPE, /* struct open_request; the reply is a struct open_reply */
    MESSAGE_LIMIT,                     /* struct limit_request */
    MESSAGE_INSTALL,                   /* a packed plan, with its descriptors */
    MESSAGE_USER_NAMESPACE,            /* the reply carries one */
    MESSAGE_ADMIT,                     /* a pidfd */
    MESSAGE_END, /* the reply holds a struct limit_counts, and comes after the last event */
    /* From the helper, at any time. */
    MESSAGE_EVENT, /* struct event */
    MESSAGE_LOST,  /* uint64_t */
};

_Static_assert(MAX_ANCHORS + MAX_INHERITED <= MESSAGE_MAX_FDS, "a plan fits one message");

#define OTHER_VERSION "the daemon is another version of bpfsbx; have root restart it"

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

int message_send_struct(int socket, enum helper_message type, const void *body, size_t size);
/* Fills in the record's name and run directory. -EPROTONOSUPPORT for another build's request. */
int message_read_open(const struct message *message, struct slot_record *record,
                      enum engine_kind *kind, struct error *error);
bool message_read_limit(const struct message *message, struct limit_request *out);

int message_send_plan(int socket, const struct compiled_plan *plan);
/* Checks only the form: installing keeps a plan from binding any but its own sandbox. */
struct compiled_plan *message_take_plan(struct message *message);
