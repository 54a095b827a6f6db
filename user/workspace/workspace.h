/* What the rest of the program asks about the workspace's protections. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether a policy's `unprotected` bits lift the protection of this name. */
bool workspace_lifts(uint32_t unprotected, const char *protection);
