/* Protects git's configuration files, and the hooks and scripts that their settings name. */
#pragma once

#include "workspace/git/scan.h"

/* Protects a directory of hooks, and what the symlinks in it lead to. */
void git_protect_hooks(struct git_scan *scan, const char *path);
/* Protects a file and all that it includes, and appends their settings that name a program. */
void git_protect_config(struct git_scan *scan, const char *path, git_settings *programs);
/* Likewise for the system's, the user's and the environment's, into scan->user_programs. */
void git_protect_user_config(struct git_scan *scan);
/* Protects the programs. A relative path starts at the worktree, and is skipped if that is NULL. */
void git_protect_programs(struct git_scan *scan, const git_settings *programs,
                          const char *worktree);
