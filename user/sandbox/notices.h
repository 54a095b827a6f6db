/* What the user is told when a run ends, beside the summary of denials. */
#pragma once

#include "sandbox/state.h"

/* Adds to the error why the policy kept a program from running, and the remedy. */
void notices_explain_failed_exec(const struct sandbox *sandbox, const char *name,
                                 struct error *error);
/* For a command that failed: reports it if its program needs privileges. */
void notices_of_privileges(const struct sandbox *sandbox);
void notices_of_limits(const struct sandbox *sandbox, const struct limit_counts *counts);

/* Before the first command starts. */
void notices_watch_repository(struct sandbox *sandbox);
/* When a command of a sandbox that stays has ended: logs each that has newly entered the index. */
void notices_check_repository(struct sandbox *sandbox);
/* Once every task has ended: reports and logs each repository that entered git's index. */
void notices_of_repository(struct sandbox *sandbox);
