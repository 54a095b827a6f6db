/* The loaded programs and their maps. The first use loads and pins them. Needs root. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "bpf/shared.h"

enum engine_map {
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

enum engine_kind {
    KIND_AUTO,
    KIND_BPF,      /* all the programs */
    KIND_LANDLOCK, /* only those for the network, which attach to no hook of the whole machine */
};

struct engine {
    enum engine_kind kind;
    bool is_new; /* this call loaded it */
    int cgroup;  /* the directory that holds the sandboxes' cgroups */
    int control; /* the control program */
    int maps[MAP_COUNT];
};

int engine_open(enum engine_kind wanted, struct engine *out, struct error *error);
/* Loads nothing. False if this build is not loaded. */
bool engine_open_loaded(enum engine_kind kind, struct engine *engine, int cgroup_tree);
void engine_close(struct engine *engine);

/* A map that is not among those above. A descriptor or -errno. */
int engine_open_map(const char *id, const char *name);

/* Runs the control program. 0 or -errno. */
int engine_control(const struct engine *engine, enum control_command command,
                   struct control *arguments);
int engine_identify(const struct engine *engine, int fd, struct object_identity *out);
int engine_read_globals(const struct engine *engine, struct globals *out);
int engine_read_slot(const struct engine *engine, __u32 index, struct slot *out);
