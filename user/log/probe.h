/* Tries that ordinary tools make, and shrug off when they are refused. */
#pragma once

#include "log/decision.h"

bool is_harmless_probe(enum op op, const char *target);
