/* How one sandbox is confined. The launcher chooses it from the policy and from what it may do. */
#pragma once

#include <stdbool.h>

/* Which opens for reading go to the broker. Landlock alone judges the others. */
enum brokered_reads {
    READS_NONE,
    READS_OF_FILES, /* all but those with O_DIRECTORY */
    READS_ALL,
};

struct landlock_mode {
    int abi;             /* Landlock's */
    bool has_broker;     /* false with --best-effort where the process has a seccomp listener */
    bool has_namespaces; /* its own pids, IPC objects, /proc, terminals and temporary directories */
    bool can_copy_fds;   /* pidfd_getfd(2) works, which Docker's default profile refuses */
    bool has_gateway;    /* at the start; an update may bring one later */
    bool audit;          /* no Landlock and no namespaces: the broker logs and refuses nothing */
    enum brokered_reads reads;
};
