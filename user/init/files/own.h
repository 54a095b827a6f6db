/* What the sandbox has made: its entries in shared directories, and what it removes at its end. */
#pragma once

#include "init/files/lookup.h"

/* Call it before the first command. What the run directory holds by then is the launcher's. */
void own_prepare(const struct init *sandbox);

/* The two facts of struct file_facts that rest on what tasks have done. */
bool own_is_entry(const struct init *sandbox, const struct lookup *file);
bool own_has_other_links(const struct init *sandbox, const struct lookup *file);

/*
 * These go round a call that changes these names and the notes on it, so that no other call is
 * judged in between. Either may be NULL. own_end takes what own_begin gave.
 */
bool own_begin(const struct lookup *place, const struct lookup *other);
void own_end(const bool *is_locked);

/* Call it after making `name` in `parent`. `fd` is the new object, or -1. */
void own_note_created(const struct caller *caller, const struct lookup *place, int fd);
/* These take the look-ups from before the call, which has succeeded. */
void own_note_removed(const struct lookup *file);
void own_note_moved(const struct caller *caller, const struct lookup *from,
                    const struct lookup *to);
/* With 1 before link(2) of a file that has no other links, and with -1 if that then fails. */
void own_count_link(const struct lookup *file, int step);
void own_note_linked(const struct caller *caller, const struct lookup *from,
                     const struct lookup *to);

/*
 * Call these once no task is left. The broker may still be making a dead task's call, so the first
 * waits up to two seconds for the changes that have begun, and then lets no other begin.
 */
void own_stop_changes(void);
void own_remove_all(const struct init *sandbox);
