/* Recognizes accesses that ordinary tools attempt and can do without. */
#pragma once

#include "log/decision.h"

bool is_harmless_probe(enum op op, const char *target);
/* Whether the program reads every process in /proc, and skips those that it may not see. */
bool is_process_lister(const char *comm);

/* Whether su, sudo or `systemd --user` made this attempt to set a login's session up. */
bool is_session_probe(const struct decision *decision);
/* If that is one of many changes that `systemd --user` makes in a directory, gives it. Else NULL.
 */
char *probe_session_directory(const struct decision *decision);
