/* From options to the effective policy. Needs no privilege and changes nothing on disk. */
#pragma once

#include "base/account.h"
#include "base/error.h"
#include "policy/model.h"

/* A policy option as typed, such as {"--read", "~/notes"}, by its long name. */
struct policy_flag {
    const char *name;
    const char *value;
};

struct policy_request {
    VECTOR(struct policy_flag) flags; /* in the order given */
    const char *workspace;            /* NULL for the default */
    const char *log_path;             /* NULL for none */
    const struct account *user;       /* who runs the command */
    const char *run_directory;        /* will hold "home" and "tmp"; need not exist yet */
    bool skip_warnings;               /* spares the look-ups that only warnings need */
    bool has_users_environment; /* trust HOME and the like although user is not this process's */
};

/* Reads files with the process's present rights, and takes PATH and HOME from its environment. */
int policy_load(const struct policy_request *request, struct policy *out, struct error *error);
