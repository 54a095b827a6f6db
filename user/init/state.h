/* The sandbox as init knows it. Only init's main thread changes it. */
#pragma once

#include <sys/resource.h>

#include "engine/landlock/protocol.h"
#include "log/decision.h"

/* An O_PATH descriptor for what was at a path before a mount of ours covered it. */
struct covered {
    const char *path;
    int fd;
};

typedef VECTOR(struct covered) covered_list;

struct init {
    struct init_options options;
    struct layout layout;
    struct shared_state *shared;
    covered_list write_roots; /* beneath the write grants, read-only */
    covered_list host_temps;  /* beneath the private temporary directories */
    covered_list host_others; /* beneath /proc, /dev/pts, /etc and masks, for a command's streams */
    int store;                /* a tmpfs that no path leads to, with the masks in it */
    int ruleset;              /* Landlock's, for the next command; -1 if that must build its own */
    bool mediates_sockets;    /* the broker makes the socket calls that name an address */
    bool holds_dumps;         /* the limit on core dumps is 1, and tasks may not change it */
    struct rlimit file_limit; /* the caller's, which commands get back */
};
