/* One command in one sandbox, from start to finish. */
#pragma once

#include "base/descriptors.h"
#include "engine/privileged/programs.h"
#include "workspace/load.h"

struct run_options {
    const struct policy *policy;
    const struct policy_request *request; /* that it came from, for a reload */
    enum engine_kind engine;
    const struct account *caller;
    const struct account *user;
    const char *name;
    const char *run_directory;
    char *const *command;
    struct inherited_fds *fds; /* the run closes some, and takes them off the list */
    bool audit;
    bool log_allowed;
    bool best_effort;
    bool fail_on_denial;
    bool quiet;
};

/* A path for a new sandbox's private directories. */
char *run_directory_name(void);
/* Reports its own failures. Gives the status to exit with. */
int run_sandboxed(const struct run_options *options);
/* Reports and logs a run that has no policy to start with. Gives the status to exit with. */
int run_refuse(const struct run_options *options, const struct error *error);
