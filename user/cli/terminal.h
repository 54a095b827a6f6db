/*
 * A command of `exec --in` is in another session, so the caller's terminal cannot control it. It
 * gets a pseudo-terminal, which this relays. Its background jobs thus never hold the real one.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <termios.h>

#include "base/buffer.h"
#include "base/descriptors.h"
#include "base/error.h"

enum {
    TERMINAL_WAITS = 2
};

/* `master` is -1 if no standard stream is a terminal, and the functions then do nothing. */
struct terminal {
    int master;
    int slave;               /* held, so that the master never reads as closed */
    int input;               /* the real terminal, for reading; -1 once it has hung up */
    int output;              /* and for writing */
    bool is_raw;             /* keys go to the command; `saved` holds the modes from before */
    bool has_sent_interrupt; /* among the last keys */
    bool has_sent_suspend;
    struct termios saved;
    struct buffer typed; /* what the master has not taken yet */
};

/* Puts the slave in place of each standard stream that is a terminal, and gives the first's index.
 */
int terminal_open(struct terminal *out, int streams[STDIO_COUNT], int *first, struct error *error);
/* Passes on what is left of the output, and gives the real terminal its modes back. */
void terminal_close(struct terminal *terminal);

/* Starts to relay keys. False if this process is a background job, and so may not. */
bool terminal_take(struct terminal *terminal);
void terminal_give_back(struct terminal *terminal);
void terminal_copy_size(const struct terminal *terminal);

void terminal_set_waits(const struct terminal *terminal, struct pollfd waits[TERMINAL_WAITS]);
void terminal_serve(struct terminal *terminal, const struct pollfd waits[TERMINAL_WAITS]);
