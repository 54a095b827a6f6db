/* The launcher's end of the socket to init, and what init has said over it. */
#pragma once

#include "engine/engine.h"
#include "engine/landlock/protocol.h"

/* A command whose end has not been reported by next_event. */
struct running_command {
    int id;
    unsigned continues_sent;
    bool has_event; /* wait_status is a stop or an end that is still to be reported */
    int wait_status;
};

struct init_link {
    const struct engine_listener *listener;
    int socket;
    bool has_closed;        /* init's end has */
    struct buffer received; /* the start of a message */
    struct shared_state *shared;
    VECTOR(struct running_command) commands;
};

/* NULL if the command has ended. */
struct running_command *link_find_command(struct init_link *link, int id);
/*
 * Passes on the decisions that wait, and notes each command's status. Never blocks. Gives 1 if more
 * may wait, 0 if not, or -errno if init has failed.
 */
int link_receive(struct init_link *link, struct error *error);
/* Each sends its message, and waits for init's reply. */
int link_set_up(const struct init_link *link, const struct buffer *body, int shared,
                struct error *error);
int link_ask(const struct init_link *link, enum init_message type, const struct buffer *body,
             const struct inherited_fds *fds, struct error *error);
void link_close(struct init_link *link);
