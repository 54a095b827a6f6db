/* The command's descriptors were opened on the host's mounts, which no guard covers. */
#pragma once

#include "engine/landlock/state.h"

/*
 * Refuses a directory, through which the task would reach those mounts, and a socket on which a
 * plain write, which nothing checks, chooses its own destination.
 */
int streams_check(const struct inherited_fds *fds, struct error *error);
bool streams_hold_network_socket(const struct inherited_fds *fds);
/* Opens each input file, or each device such as /dev/null, again on the read-only mounts. */
void streams_reopen(struct landlock *sandbox, mode_t type);
/* Leaves the caller's input where the command stopped reading. */
void streams_pass_back_offsets(const struct landlock *sandbox);
