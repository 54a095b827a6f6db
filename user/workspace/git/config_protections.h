/* Protects git's configuration files, and the hooks and scripts that their settings name. */
#pragma once

#include "workspace/git/scan.h"

void git_protect_hooks(struct survey *survey, const char *path);
/* Protects a file and all that it includes, and appends their settings that name a program. */
void git_protect_config(struct survey *survey, const char *path, git_settings *programs);
/* Likewise for the system's, the user's and the environment's, into survey->user_programs. */
void git_protect_user_config(struct survey *survey);
/* Relative paths start at the worktree. If that is NULL, they are passed over. */
void git_protect_programs(struct survey *survey, const git_settings *programs,
                          const char *worktree);
