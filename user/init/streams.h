/* A command's inherited descriptors. They were opened on the host's mounts, which no guard covers.
 */
#pragma once

#include "init/state.h"

/* Two open descriptions of one input file. */
struct reopened_input {
    int callers;
    int commands;
};

typedef VECTOR(struct reopened_input) reopened_input_list;

struct streams {
    size_t count;
    int *fds;           /* init's own */
    const int *numbers; /* that they get in the command */
};

/*
 * Refuses a directory, through which the task would reach those mounts, and a socket on which a
 * plain write(2), which nothing checks, chooses its own destination.
 */
int streams_check(const struct streams *streams, struct error *error);
bool streams_hold_network_socket(const struct streams *streams);
/* Replaces each input file, and each device such as /dev/null, by one on a read-only mount. */
void streams_reopen(const struct init *sandbox, const struct streams *streams,
                    reopened_input_list *out);
/* Leaves each of the caller's inputs where the command stopped reading, and empties the list. */
void streams_pass_back_offsets(reopened_input_list *inputs);
/* Opens the first standard stream that is in the host's /dev/pts, as O_PATH. Or gives -1. */
int streams_find_terminal(const struct init *sandbox, const struct streams *streams);
/* In the command's process: gives each its number, and moves *other out of their way. */
int streams_install(const struct streams *streams, int *other);
