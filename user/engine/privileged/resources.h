/* The privileged part of one sandbox: its slot, cgroup, plan and ring. */
#pragma once

#include <sys/types.h>

#include "engine/privileged/cgroup.h"
#include "engine/privileged/ring.h"

/* The thread that opens it holds the slot. If that thread dies, the sandbox is abandoned. */
struct resources {
    struct loaded_programs programs;
    __u32 slot;        /* its index in the `slots` map */
    __u32 serial;      /* in its events, and in the keys of its first plan */
    __u64 id;          /* its cgroup's id, which is its first plan's key */
    __u64 outer;       /* the id of the sandbox that it is nested in, or 0 */
    char *cgroup_name; /* relative to programs.cgroup */
    int cgroup;
    bool is_limited;
    bool has_quota; /* all its user's sandboxes together get the map entries of one sandbox */
    struct ring ring;
    struct compiled_plan *plan;        /* the first, which stays installed to the end */
    struct compiled_plan *replacement; /* the one in force after a reload, or NULL */
    struct inherited_files inherited;  /* kept open, since the plan has their inodes' addresses */
};

/* Also clears away abandoned sandboxes. */
int resources_open(const struct slot_record *record, struct resources *resources,
                   struct error *error);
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

/* Ends the tasks, and removes the files and rules, of each sandbox whose holder has died. */
void resources_clear_abandoned(const struct loaded_programs *programs);
/* Stops core dumps that core_pattern would pipe out of the sandbox. A pid of 0 is this process. */
int resources_limit_core_dumps(const struct resources *resources, pid_t pid, struct error *error);
