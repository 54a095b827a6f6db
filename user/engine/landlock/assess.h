/* What the landlock engine can hold of a policy here, and what that takes. */
#pragma once

#include "engine/engine.h"
#include "engine/landlock/probe.h"

/* With no policy, gives the gaps of every run. It does not ask whether there are namespaces. */
struct assessment landlock_assess(const struct policy *policy,
                                  const struct landlock_support *support, bool audit);
/* Whether opens for reading must go to the broker even though the sandbox has namespaces. */
bool landlock_must_broker_reads(const struct engine_options *options);
