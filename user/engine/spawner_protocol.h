/*
 * What the launcher of a sandbox that stays says to bpfsbx-spawner, and to the reaper that the
 * spawner forks for each command. Both run inside the sandbox, so nothing that they say is trusted.
 */
#pragma once

#include <sys/types.h>

#include "base/descriptors.h"
#include "ipc/message.h"

#define SPAWNER_PROGRAM "bpfsbx-spawner"

enum {
    SPAWNER_TASKS = 2 /* itself and one reaper, which a limit on tasks must leave room for */
};

enum spawner_message {
    /* To the spawner: struct spawner_start, with enum spawner_fd. */
    SPAWNER_START = MESSAGE_FIRST_TYPE,
    /* To a reaper, on its own socket. */
    REAPER_SIGNAL, /* struct reaper_signal */
    /* From it. */
    REAPER_READY,   /* its pid as it sees it */
    REAPER_FAILURE, /* a text: why the command did not start. Its status follows */
    REAPER_STATUS,  /* an int: the command has stopped or ended */
};

enum spawner_fd {
    SPAWNER_REAPER_SOCKET, /* of type SOCK_SEQPACKET */
    SPAWNER_REQUEST,       /* see spawn_protocol.h */
    SPAWNER_FIRST_INHERITED,
};

/* What the command takes over from its caller, beside its spawn request. */
struct spawner_start {
    int count;
    int numbers[MAX_INHERITED_FDS]; /* that its descriptors are to have */
    int terminal;                   /* the index of the one that is to control it, or -1 */
    bool is_in_foreground;          /* else it stops when it first uses that terminal */
    mode_t umask;
    uint64_t ignored_signals; /* bit N is signal N */
};

struct reaper_signal {
    int number;
    bool to_group;
    bool gives_terminal; /* the command first becomes the terminal's foreground job */
};
