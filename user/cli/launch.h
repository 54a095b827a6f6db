/* From the options of `exec` or `start` to those of a sandbox. */
#pragma once

#include "cli/options.h"
#include "sandbox/sandbox.h"

/* All zeroes until launch_prepare. It must not move afterwards. */
struct launch {
    struct policy policy;
    char *run_directory;
    char *made_up_name;
    struct sandbox_options sandbox;
};

void launch_prepare(struct options *options, struct launch *out);
/* Prints the policy's warnings too. */
int launch_load_policy(const struct options *options, struct launch *launch, struct error *error);
void launch_free(struct launch *launch);
