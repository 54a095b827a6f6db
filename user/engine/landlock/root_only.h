/* The files that others may not read, and that uid 0 could even without capabilities. */
#pragma once

#include <stdbool.h>

#include "base/alloc.h"

/* A detached mount of /etc on which no one owns anything; -1 if its file system cannot do that. */
int root_only_disown_etc(void);
/* The paths to mask. Searching /etc takes milliseconds. */
string_list root_only_find(bool in_etc);
