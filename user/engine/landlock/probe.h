/* Whether this kernel has a Landlock that the engine can use. */
#pragma once

#include "base/error.h"

/* Gives the kernel's Landlock ABI, or -errno and the reason that it will not do. */
int landlock_probe(struct error *error);
