/* What the launcher and bpfsbx-init say to each other, over one socket. */
#pragma once

#include <stdatomic.h>

#include "engine/landlock/layout.h"
#include "engine/spawn.h"
#include "ipc/message.h"

enum {
    INIT_SOCKET = 3 /* init's end. When the launcher shuts its own, init ends the sandbox */
};

enum init_message {
    /* To init. SETUP comes first, and gets a reply once the mounts are in place. */
    INIT_SETUP = MESSAGE_FIRST_TYPE,
    INIT_START,  /* struct command_start, with enum start_fd */
    INIT_SIGNAL, /* struct command_signal */
    /* To the launcher. */
    INIT_STATUS,    /* struct command_status */
    INIT_DECISION,  /* a decision, as in log/protocol.h */
    INIT_SET_ASIDE, /* the same, and the user is told at once */
    INIT_FAILURE,   /* a text: why init ends the sandbox */
};

/* A mapping that both share, for what must outlast a full socket and a SIGKILL of init. */
struct shared_state {
    atomic_ullong lost_decisions; /* those for which the socket had no room */
    pid_t init;                   /* set by clone(2) if the launcher's child is not itself init */
    bool is_sweep_owed;           /* a task may have run since init last called aside_sweep */
    bool must_stay_absent[];      /* for each guard: whatever appears there is set aside */
};

struct init_options {
    const struct policy *policy; /* init gets only the rules for files and abstract sockets */
    const struct account *user;  /* and only the ids */
    int abi;                     /* Landlock's */
    bool log_allowed;
    int shared;         /* a memfd that holds the shared_state */
    int user_namespace; /* for init to enter, or -1 if the launcher is root */
};

struct command_start {
    int id;
    int count;
    int numbers[MAX_INHERITED_FDS]; /* that the command's descriptors are to have */
};

enum start_fd {
    /* A memfd with the arguments and variables. Only the command's own process reads it. */
    START_REQUEST,
    /* A socket that exec(2) closes. A failure comes there as a reply, with an exit status. */
    START_RESULT,
    START_FIRST_INHERITED,
};

struct command_signal {
    int id;
    int number;
};

struct command_status {
    int id;
    int wait_status;    /* the latest: the command has stopped, continued or ended */
    unsigned continues; /* the SIGCONTs that init had passed on to it by then */
};

int init_send_setup(int socket, const struct init_options *options, const struct layout *layout);
/* What it reads is never freed. False if the message is malformed. */
bool init_read_setup(struct message *message, struct init_options *options, struct layout *layout);
/* Gives NULL and errno on failure. */
struct shared_state *init_map_shared(int fd, const struct layout *layout);

/* All but the descriptors. */
void init_write_request(struct buffer *bytes, const struct spawn_request *request);
/* The request points into the bytes and to the mask. False if the bytes are malformed. */
bool init_read_request(const struct buffer *bytes, sigset_t *mask, struct spawn_request *out);

/* Sends a short message whole, or gives false if the socket is full. Any thread may call it. */
bool init_try_send(int socket, uint16_t type, const void *body, size_t size);
