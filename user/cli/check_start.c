#include "cli/check_start.h"

#include <string.h>

#include "engine/bpf/support.h"
#include "sandbox/gateway/settings.h"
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
    struct gateway_options gateway = {
        .policy = policy, .caller = &options->caller, .environment = environ};
    AUTO(settings_free) struct settings settings = {0};
    AUTO(string_list_free) string_list variables = {0};
    if (gateway_gather_secrets(&gateway, &settings, &variables, error) < 0)
        report("exec will refuse until it has this secret: %s", error->text);
    return gateway_gather_proxy(&gateway, &settings.proxy, error);
}

static void report_doubt(const struct options *options, const struct policy *policy)
{
    struct error ignored;
    int abi = landlock_probe(&ignored);
    if (abi < 0 || options->best_effort)
        return;
    AUTO(landlock_assessment_free)
    struct landlock_assessment assessment = landlock_assess(policy, abi, options->audit);
    if (assessment.unenforceable.count)
        report("exec will refuse this policy unless BPF-LSM works here, which 'sudo bpfsbx doctor' "
               "finds out; 'check --engine landlock' lists the rules that need it");
}

/* Gives whether `exec` is known to get the landlock engine, or -errno if it gets none. */
static int foresee_engine(const struct options *options, const struct policy *policy,
                          struct error *error)
{
    if (options->engine == KIND_BPF)
        return support_require_lsm(error);
    enum lsm_state state = support_foresee_lsm();
    if (state == LSM_UNTRIED)
        report_doubt(options, policy);
    return state != LSM_WORKS && state != LSM_UNTRIED;
}

int check_start(const struct options *options, const struct policy *policy, bool is_portable,
                struct landlock_assessment *out, struct error *error)
{
    int uses_landlock = options->engine == KIND_LANDLOCK;
    if (!uses_landlock && !is_portable &&
        (uses_landlock = foresee_engine(options, policy, error)) < 0)
        return error_set(error, -uses_landlock, "exec would refuse: %s. " SUPPORT_PORTABLE_ADVICE,
                         error->text);
    if (uses_landlock) {
        int abi = landlock_probe(error);
        if (abi < 0)
            return abi;
        *out = landlock_assess(policy, abi, options->audit);
    }
    if (out->unenforceable.count && !options->best_effort && options->engine == KIND_AUTO)
        report("BPF-LSM is not active here, so exec gets the landlock "
               "engine. " SUPPORT_PORTABLE_ADVICE);

    struct trial_options trial = {
        .policy = policy, .audit = options->audit, .network_only = uses_landlock};
    struct plan_size size;
    int result = trial_compile(&trial, &size, error);
    if (result < 0 || (result = plan_check_size(&size, error)) < 0)
        return result;
    return is_portable ? 0 : check_environment(options, policy, error);
}
