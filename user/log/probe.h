/* Recognizes accesses that ordinary tools attempt and can do without. */
#pragma once

#include "log/decision.h"

bool is_harmless_probe(enum op op, const char *target);
/* Whether the program reads every process in /proc, and skips those that it may not see. */
bool is_process_lister(const char *comm);
