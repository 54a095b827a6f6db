/*
 * Files that tasks may open whatever the rules say: those that they inherited, and the terminals
 * that they made. Init holds each by O_PATH, so that its number cannot pass to another file.
 */
#pragma once

#include <sys/stat.h>

#include "init/state.h"

/* With a `loan` other than 0, it lasts until held_recall. */
void held_note_inherited(const struct init *sandbox, int fd, int loan);
void held_recall(int loan);
/*
 * Init's Landlock domain was made before any loan, and may not let it open such a file. This gives
 * a copy of the lent descriptor instead, or -EACCES.
 */
int held_copy_lent(const struct stat *status, bool reads, bool writes);
/* For the master of a new terminal. */
void held_note_terminal(int master);
/* Whether a task inherited the file with at least this access. */
bool held_may_reopen(const struct stat *status, bool reads, bool writes);
bool held_is_own_terminal(const struct stat *status);
