#include "cli/check_start.h"

#include <string.h>

#include "engine/bpf/support.h"
#include "sandbox/ask/program.h"
#include "sandbox/gateway/commands.h"
#include "sandbox/gateway/settings.h"
#include "sandbox/sandbox.h"
#include "sandbox/trial.h"

bool check_take_portable(int *argc, char **argv)
{
    int given = *argc;
    *argc = 0;
    for (int i = 0; i < given; i++)
        if (strcmp(argv[i], "--portable") != 0)
            argv[(*argc)++] = argv[i];
    argv[*argc] = NULL;
    return *argc != given;
}

/* The secrets may be set only where `exec` runs, so a missing one does not fail the check. */
static int check_environment(const struct options *options, const struct policy *policy,
                             struct error *error)
{
    if (options->audit || !gateway_is_needed(policy, false))
        return 0;
    AUTO(outside_program_free) struct outside_program program = {0};
    int result =
        options->ask_with ? ask_program_find(options->ask_with, policy, &program, error) : 0;
    if (result < 0)
        return result;
    AUTO(secret_commands_free) struct secret_commands commands = {0};
    if ((result = secret_commands_find(&commands, policy, error)) == -ENOENT)
        report("exec will refuse until it has this program: %s", error->text);
    else if (result < 0)
        return result;
    struct gateway_options gateway = {
        .policy = policy, .caller = &options->caller, .environment = environ};
    AUTO(settings_free) struct settings settings = {0};
    AUTO(string_list_free) string_list variables = {0};
    if (gateway_gather_secrets(&gateway, &settings, &variables, error) < 0)
        report("exec will refuse until it has this secret: %s", error->text);
    return gateway_gather_proxy(&gateway, &settings.proxy, error);
}

static enum engine_kind foresee_engine(const struct options *options)
{
    AUTO_FREE char *run_directory = sandbox_name_run_directory();
    return engine_foresee(&(struct engine_options){
        .user = &options->user, .name = "check", .run_directory = run_directory});
}

static int check_size(enum engine_kind kind, const struct trial_options *trial, struct error *error)
{
    if (kind != KIND_BPF)
        return trial_route(trial, error);
    struct plan_size size;
    int result = trial_compile(trial, &size, error);
    return result < 0 ? result : plan_check_size(&size, error);
}

int check_start(const struct options *options, const struct policy *policy, bool is_portable,
                struct outlook *out, struct error *error)
{
    int result = options->engine == KIND_BPF && !is_portable ? support_require_lsm(error) : 0;
    if (result < 0)
        return error_set(error, -result, "exec would refuse: %s. " SUPPORT_PORTABLE_ADVICE,
                         error->text);
    out->engine = options->engine;
    if (out->engine == KIND_AUTO)
        out->engine = is_portable ? KIND_BPF : foresee_engine(options);
    const struct engine_operations *engine = engine_operations_of(out->engine);
    string_list *unenforceable = &out->assessment.unenforceable;
    if ((result = engine->assess(policy, options->audit, &out->assessment, error)) < 0 ||
        (out->engine == KIND_LANDLOCK && (result = landlock_probe(&out->landlock, error)) < 0))
        return result;
    if (out->engine == KIND_LANDLOCK && !is_portable &&
        engine_foresee_limits(policy, unenforceable))
        report("exec will call sudo for the limits; 'bpfsbx doctor' says why");
    if (unenforceable->count && !options->best_effort && options->engine == KIND_AUTO)
        report("exec gets the landlock engine here; 'bpfsbx doctor' says "
               "why. " SUPPORT_PORTABLE_ADVICE);

    result = check_size(out->engine, &(struct trial_options){policy, options->audit}, error);
    return result < 0 || is_portable ? result : check_environment(options, policy, error);
}

void outlook_free(struct outlook *outlook)
{
    assessment_free(&outlook->assessment);
}
