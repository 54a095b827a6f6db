/* Judging a change to a git configuration by its text. It makes no system call. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/*
 * Whether only [branch "NAME"] sections differ, with no new setting that runs a program or names a
 * remote that the file lacks. A text that git might divide into sections differently is refused.
 */
bool git_branches_accept(const struct buffer *before, const struct buffer *after);
