/* The user's own git configuration, as git outside the sandbox would read it. */
#pragma once

#include "policy/builder.h"
#include "workspace/git/files.h"

/*
 * The system's file and the user's, in git's order. They are absolute, and need not exist. Those
 * that a variable overrides are still read by a git that starts without it.
 */
string_list git_user_files(const struct policy_builder *builder, bool with_overridden);
/* Appends the settings that GIT_CONFIG_COUNT gives. */
void git_user_environment(const struct policy_builder *builder, git_settings *out);
/*
 * Fills an empty list with what git would read for the workspace. Later settings win. An include is
 * replaced by its file's settings if its condition holds. One by which the repository includes a
 * file from outside is also listed, as a local "include.path" whose `file` is the included one.
 */
void git_user_settings(struct policy_builder *builder, git_settings *out);
