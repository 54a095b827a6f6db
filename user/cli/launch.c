#include "cli/launch.h"

#include <string.h>

#include "engine/helper/helper.h"

void launch_prepare(struct options *options, struct launch *out)
{
    out->run_directory = sandbox_name_run_directory();
    out->made_up_name = xasprintf("sbx-%.8s", out->run_directory + strlen(RUN_DIRECTORY_PREFIX));
    options->request.run_directory = out->run_directory;
    options->request.skip_warnings = true;
    options->request.is_quiet = options->quiet;
    out->sandbox = (struct sandbox_options){
        .policy = &out->policy,
        .request = &options->request,
        .engine = options->engine,
        .caller = &options->caller,
        .user = &options->user,
        .name = options->name ? options->name : out->made_up_name,
        .ask_with = options->ask_with,
        .audit = options->audit,
        .log_allowed = options->log_allowed,
        .best_effort = options->best_effort,
        .fail_on_denial = options->fail_on_denial,
        .quiet = options->quiet,
    };
}

int launch_load_policy(const struct options *options, struct launch *launch, struct error *error)
{
    int result = options_load_policy(options, &launch->policy, error);
    if (result < 0)
        return result;
    launch->sandbox.explain = options_explain_reads(options, &launch->policy);
    VECTOR_FOR_EACH (warning, &launch->policy.warnings)
        report("warning: %s", *warning);
    return 0;
}

void launch_free(struct launch *launch)
{
    policy_free(&launch->policy);
    free(launch->run_directory);
    free(launch->made_up_name);
}
