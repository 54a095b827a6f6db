/* One sandbox, as the launcher prepares it and its descendants inherit it. */
#pragma once

#include <stdatomic.h>
#include <sys/resource.h>

#include "engine/landlock/landlock.h"
#include "engine/landlock/layout.h"

/* Shared between the launcher and init. The command loses it at exec. */
struct shared_state {
    atomic_ullong lost_notes;
    int command_status;      /* as wait gave it, since pid 1 cannot die of the same signal; or -1 */
    bool is_sweep_owed;      /* the command may have run since init last looked */
    bool must_stay_absent[]; /* for each guard */
};

/* What init sends up its link when the command stops or goes on. */
struct command_news {
    int status;
    unsigned continues_passed_on;
};

/* A directory as it was before a mount covered it. */
struct covered {
    const char *path;
    int fd;
};

typedef VECTOR(struct covered) covered_list;

/* Two descriptions of one input file, which init holds. */
struct reopened_input {
    int callers;
    int commands;
};

struct landlock {
    struct landlock_options options;
    struct layout layout;
    struct shared_state *shared;
    size_t shared_size;
    int notes[2];            /* the launcher's end, and init's */
    int link[2];             /* the same */
    unsigned continues_sent; /* SIGCONTs that went down the link */
    bool mediates_sockets;   /* init makes the calls that name an address */

    /* The rest is filled in by init. */
    covered_list write_roots;
    covered_list host_temps;
    int store; /* a tmpfs that no path leads to */
    int ruleset;
    bool holds_dumps;         /* the launcher has set the limit on core dumps to 1 */
    struct rlimit file_limit; /* the caller's */
    int handshake;            /* the command's end */
    VECTOR(struct reopened_input) reopened_inputs;
};
