/* Choosing the descriptors that a command inherits, and handing them over. */
#pragma once

#include <sys/types.h>

#include "base/alloc.h"
#include "base/descriptors.h"
#include "base/error.h"

/*
 * The standard streams, each of `numbers`, and each pipe that the command's arguments name. The
 * log is never among them. Call it before opening anything that stays open.
 */
int kept_fds_choose(const string_list *numbers, char *const *command, const char *log_path,
                    struct inherited_fds *out, struct error *error);
/* Lets another user open the pipes by name, as the caller could. */
void kept_fds_share_pipes(const struct inherited_fds *fds, uid_t user);
/* In the launcher: closes its copies of pipes and sockets, so that their peers see them end. */
void kept_fds_release(struct inherited_fds *fds);
