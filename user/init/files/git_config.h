/*
 * git records which remote branch a branch tracks in .git/config, which is protected. It writes
 * config.lock and renames that. The broker takes the lock for it, gives it a memfd to write, and
 * installs the text only if git_branches_accept does.
 */
#pragma once

#include "init/files/lookup.h"

enum {
    GIT_CONFIG_UNHANDLED = 1
};

/* Whether this is a config.lock, and only the protection keeps the task from the configuration. */
bool git_config_is_lock(const struct caller *caller, const struct lookup *place);
/* Gives the descriptor for the task, or -errno. */
int git_config_lock(const struct caller *caller, const struct lookup *place);
/* Whether the file is a lock that the broker has taken. */
bool git_config_holds(const struct lookup *file);
/* Removes it if it is one. */
bool git_config_release(const struct lookup *file);
/* For rename(2). Gives 0, -errno, or GIT_CONFIG_UNHANDLED, on which the usual rules apply. */
int git_config_commit(const struct caller *caller, const struct lookup *from,
                      const struct lookup *to);
/* Removes the locks of tasks that were killed. */
void git_config_release_all(void);
