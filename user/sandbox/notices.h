/* What the user is told when a run ends, beside the summary of denials. */
#pragma once

#include "sandbox/launcher.h"
#include "workspace/git/watch.h"

/* For a command that failed. If it did not start, adds the cause and its remedy to the error. */
void notices_of_program(const struct run_options *options, char *const *environment,
                        struct exit_event end, struct error *error);
void notices_of_limits(const struct run_options *options, const struct limit_counts *outcome);

/* Before the command starts. */
struct git_watch *notices_watch_repository(const struct run_options *options);
/* Once every task has ended: reports and logs each repository that entered git's index. */
void notices_of_repository(struct launcher *launcher, struct git_watch *watch);

/* `is_new` says that this is the first sandbox since the programs were loaded. */
void notices_of_landlock(const struct launcher *launcher, bool is_new,
                         const struct exit_event *end);
