/* What the caller of policy_load asks for. */
#pragma once

#include "base/account.h"
#include "policy/model.h"

/* A policy option as typed, such as {"--read", "~/notes"}, by its long name. */
struct policy_flag {
    const char *name;
    const char *value;
};

/* What the host configuration adds to each scope's policy. All paths are absolute. */
struct policy_host {
    char *directory;     /* the configuration's, where a relative workspace starts */
    string_list inputs;  /* files that no task may change */
    string_list outputs; /* files that the daemon writes; NAME.* beside each is protected too */
    const file_copies *copies; /* what to read in place of the policy files, or NULL */
};

struct policy_request {
    VECTOR(struct policy_flag) flags; /* in the order given */
    const char *workspace;            /* NULL for the default */
    const char *log_path;             /* NULL for none */
    const struct account *user;       /* who runs the command */
    const char *run_directory;        /* will hold "home" and "tmp"; need not exist yet */
    const char *spawner;              /* resolved; NULL unless the sandbox stays */
    bool takes_snapshot;
    bool skip_warnings; /* leaves out WARN_CHECK, whose checks take time */
    bool is_quiet;      /* with skip_warnings, leaves out WARN_EXEC too */
    bool is_brief;      /* one warning for all missing restricted paths, as with skip_warnings */
    bool has_users_environment; /* trust HOME and the like even if `user` is another user */
    /*
     * Set for a host scope, which has no private directories, no workspace unless one is given,
     * and nothing from this process's environment. Its user has no name unless it matches one.
     */
    const struct policy_host *host;
    bool is_for_containers; /* that scope's paths are each container's own */
};
