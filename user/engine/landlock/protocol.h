/* What the launcher and bpfsbx-init say to each other, over one socket. */
#pragma once

#include <stdatomic.h>

#include "engine/landlock/mode.h"
#include "engine/route.h"
#include "engine/spawn.h"
#include "ipc/message.h"
#include "policy/model.h"

/* The descriptors that init starts with, beside the launcher's stderr. */
enum {
    INIT_SOCKET = 3, /* init's end. When the launcher shuts its own, init ends the sandbox */
    INIT_TEMP = 4,   /* O_PATH: the run directory's parent, which a private /tmp may hide */
    INIT_QUEUES = 5, /* a mount of the IPC namespace's message queues; closed if there is none */
};

enum {
    INIT_BROKER_THREADS = 2 /* the fewest, which a limit on tasks must leave room for */
};

enum init_message {
    /* To init. SETUP comes first: options, then rules, with the shared_state's memfd. Init replies.
     */
    INIT_SETUP = MESSAGE_FIRST_TYPE,
    INIT_UPDATE, /* new rules, with a socket for the reply that they are in force */
    INIT_START,  /* struct command_start, with enum start_fd */
    INIT_SIGNAL, /* struct command_signal */
    INIT_LEND,   /* struct command_start, with a socket for the reply and then the descriptors */
    INIT_RECALL, /* an int: the id of those */
    /* To the launcher. */
    INIT_STATUS,   /* struct command_status */
    INIT_DECISION, /* a decision, as in log/protocol.h */
    INIT_FAILURE,  /* a text: why init ends the sandbox */
};

/* A mapping that both share, for what must outlast a full socket and a SIGKILL of init. */
struct shared_state {
    atomic_ullong lost_decisions; /* those for which the socket had no room */
    atomic_bool has_finished;     /* init has ended every task and removed what they left */
};

struct init_options {
    struct landlock_mode mode;
    bool log_allowed;
    bool stays;
    bool reports_changes;
    bool has_task_limit; /* so init starts its threads before any task can use the limit up */
    const char *run_directory;
};

/* Init gets the rules for files and the network, and nothing else of the policy. */
struct init_rules {
    struct policy policy;
    struct gateway_routing routing;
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

void init_write_options(struct buffer *body, const struct init_options *options);
void init_read_options(struct cursor *body, struct init_options *out);
void init_write_rules(struct buffer *body, const struct policy *policy,
                      const struct gateway_routing *routing);
/* What it reads is never freed. */
const struct init_rules *init_read_rules(struct cursor *body);
/* Gives NULL and errno on failure. */
struct shared_state *init_map_shared(int fd);
