/* The commands that init has started for the launcher. */
#pragma once

#include "init/streams.h"

struct command {
    struct command_status status;
    bool is_status_unsent; /* the socket to the launcher was full */
    pid_t pid;             /* 0 once it is reaped */
    unsigned continues;    /* the SIGCONTs that were passed on */
    int handover;          /* -1 once its process has sent the seccomp listener */
    struct broker *broker; /* until then */
};

typedef VECTOR(struct command) command_list;

/* Serves a message about a command. False if it is none, or is malformed. */
bool commands_serve(struct init *sandbox, command_list *commands, struct message *message);
/* Reaps every child, and notes the status of those that are commands. */
void commands_reap(command_list *commands);
/* For a readable `handover`. */
void commands_take_listener(const struct init *sandbox, struct command *command);
/* Sends new statuses, and forgets finished commands. False if the socket has no room. */
bool commands_report(command_list *commands);
