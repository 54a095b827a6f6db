/* Recognizes accesses that ordinary tools attempt and can do without. */
#pragma once

#include "log/decision.h"

bool is_harmless_probe(enum op op, const char *target);
