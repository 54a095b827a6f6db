#pragma once

#include "base/alloc.h"

/* The system's files that others may not read, and that uid 0 could even without capabilities. */
string_list root_only_find(void);
