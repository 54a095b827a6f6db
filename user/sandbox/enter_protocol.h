/* What `exec --in` and a launcher say on a control socket, after MESSAGE_ENTER. */
#pragma once

#include "base/alloc.h"
#include "engine/spawner_protocol.h"
#include "log/logger.h"
#include "sandbox/ask/terminals.h"

enum enter_message {
    /* To the launcher. */
    ENTER_COMMAND = MESSAGE_FIRST_TYPE, /* with the descriptors, then any terminal's master */
    ENTER_SIGNAL,                       /* struct reaper_signal */
    /* To the client. */
    ENTER_DECISION, /* as in log/protocol.h */
    ENTER_LOST,     /* a wide number of decisions */
    ENTER_WARNING,  /* a kind, a target and a message */
    ENTER_STOPPED,  /* a number: the signal that stopped the command */
    ENTER_ENDED,    /* a struct exit_event's status, reason and error */
};

/* The reply to MESSAGE_ENTER: what the client needs to write the command's own log. */
struct enter_welcome {
    const char *name;
    struct start_event start; /* less the command */
    bool audit;
    bool log_allowed;
    bool fail_on_denial;
    char **secrets; /* to be masked; ends with NULL */
};

struct enter_command {
    struct spawner_start start;
    sigset_t signal_mask;
    uint64_t timeout_ms;               /* 0 for none */
    struct shared_terminals terminals; /* the client's, which show what the command writes */
    const char *directory;
    char **arguments; /* ends with NULL, like the next */
    char **variables; /* NAME=VALUE, on top of the sandbox's */
};

/* What is read points into the body. Its lists are freed by the function after it. */
void enter_write_welcome(struct buffer *body, const struct enter_welcome *welcome);
bool enter_read_welcome(const struct buffer *body, struct enter_welcome *out);
void enter_welcome_free(struct enter_welcome *welcome);

void enter_write_command(struct buffer *body, const struct enter_command *command);
bool enter_read_command(const struct message *message, struct enter_command *out);
void enter_command_free(struct enter_command *command);

void enter_write_end(struct buffer *body, const struct exit_event *end);
bool enter_read_end(struct cursor *body, struct exit_event *out);
