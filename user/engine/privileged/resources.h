/* The privileged part of one sandbox: its slot, cgroup, plan and ring. */
#pragma once

#include <sys/types.h>

#include "engine/privileged/cgroup.h"
#include "engine/privileged/ring.h"

struct resources {
    struct loaded_programs programs;
    __u32 slot;
    __u32 serial;
    __u64 id;
    __u64 outer; /* the sandbox that it lies in, or 0 */
    char *cgroup_name;
    int cgroup;
    bool is_limited;
    bool has_quota; /* its user's sandboxes together may hold only what one may */
    struct ring ring;
    struct compiled_plan *plan;
    struct compiled_plan *replacement; /* after a reload */
    struct inherited_files inherited; /* the latest command's, held since plans name their inodes */
};

/* Also clears away any sandbox whose holder died. The cell must not move afterwards. */
int resources_open(enum engine_kind kind, const struct slot_record *record,
                   struct resources *resources, struct error *error);
int resources_limit(struct resources *resources, enum cgroup_limit kind, uint64_t value,
                    struct error *error);
/* Takes the plan, whether it succeeds or not. A second plan replaces the first in one step. */
int resources_install(struct resources *resources, struct compiled_plan *plan, struct error *error);
/* Takes the files, which replace those of any earlier command. There must be a plan. */
int resources_set_inherited(struct resources *resources, struct inherited_files *files,
                            struct error *error);
/* Kills what is left and waits for it. Events may still wait in the ring. */
struct limit_counts resources_end(struct resources *resources);
void resources_close(struct resources *resources);

void resources_clear_abandoned(const struct loaded_programs *programs);
/* Keeps core dumps from a handler that runs outside the sandbox. 0 is the calling process. */
int resources_limit_core_dumps(const struct resources *resources, pid_t pid, struct error *error);
