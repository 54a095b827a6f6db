/* The kernel's table of scopes. A new generation is written beside the old, then switched to. */
#pragma once

#include "engine/privileged/programs.h"
#include "host/config.h"

struct generation {
    struct host table;         /* as the kernel reads it */
    __u32 indexes[MAX_SCOPES]; /* each scope's bit number, in the configuration's order */
};

/* The number of the generation that a build has in force, or 0. */
int generation_number(const char *build, __u32 *out, struct error *error);
/* The table that a build has in force. Without one, it has no scopes and the last number used. */
int generation_read(const char *build, struct host *out, struct error *error);
/* Assigns the bits. A scope whose match is unchanged keeps its bit, and so its tasks. */
struct generation generation_plan(const struct host *previous, const struct host_config *config);
/* The other enforced scopes that this one's gateway must obey, for tasks that are in both. */
__u32 generation_partners(const struct generation *next, size_t scope);

/* Puts it in force, and returns once no hook reads the generation before it. */
int generation_publish(const struct generation *next, const struct host_config *config,
                       struct error *error);
/* Removes the plans of every generation but the one in force, which a dead daemon left. */
void generation_purge(const struct loaded_programs *programs);
