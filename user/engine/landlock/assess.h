/* What the landlock engine can hold of a policy, at a given Landlock ABI. */
#pragma once

#include "engine/engine.h"

/* With no policy, gives the gaps of every run. */
struct assessment landlock_assess(const struct policy *policy, int abi, bool audit);
/* Whether init must make the socket calls that name an address, as Landlock cannot check them. */
bool landlock_needs_socket_broker(const struct policy *policy, int abi);
