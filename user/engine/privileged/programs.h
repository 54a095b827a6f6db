/* The loaded programs and their maps. The first use loads and pins them. Needs root. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "bpf/shared.h"

enum programs_map {
    MAP_NODES,
    MAP_PATTERNS,
    MAP_PREFIXES,
    MAP_NET_RULES,
    MAP_PLANS,
    MAP_GLOBALS,
    MAP_SLOTS,
    MAP_RINGS,
    MAP_OWNED,
    MAP_COUNT,
};

struct loaded_programs {
    int cgroup;  /* the directory that holds the sandboxes' cgroups */
    int control; /* the control program */
    int maps[MAP_COUNT];
};

/* False if the kernel refuses this process every LSM program, as in a container. Loads none. */
bool programs_may_load(void);
/* -EOPNOTSUPP if they do not work on this kernel. `expects_scopes` saves a second load. */
int programs_open(struct loaded_programs *out, bool expects_scopes, struct error *error);
/* Loads nothing. False if this build is not loaded. */
bool programs_open_loaded(struct loaded_programs *programs, int cgroup_tree);
void programs_close(struct loaded_programs *programs);

/* A map that is not among those above. A descriptor or -errno. */
int programs_open_map(const char *id, const char *name);

/* Runs the control program. 0 or -errno. */
int programs_control(const struct loaded_programs *programs, enum control_command command,
                     struct control *arguments);
int programs_identify(const struct loaded_programs *programs, int fd, struct object_identity *out);
int programs_read_globals(const struct loaded_programs *programs, struct globals *out);
int programs_read_slot(const struct loaded_programs *programs, __u32 index, struct slot *out);
