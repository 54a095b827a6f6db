/*
 * Notices a repository that a run brings into the index. No protection covers it, and `git status`
 * outside would enter it and run what its configuration names. Call these with the user's rights.
 */
#pragma once

#include "policy/model.h"

struct git_warning {
    char *target;  /* the repository, or an index that cannot be read */
    char *message; /* names the target, and says what to do */
};

typedef VECTOR(struct git_warning) git_warnings;

/* Before the command starts. NULL if no repository is protected. May hold descriptors. */
struct git_watch *git_watch_start(const struct policy *policy);
/* While tasks may run: what the last call did not give. The watch may be NULL. */
git_warnings git_watch_check(struct git_watch *watch);
/* After the last task has ended. Frees the watch, which may be NULL. */
git_warnings git_watch_finish(struct git_watch *watch);
void git_warnings_free(git_warnings *warnings);
