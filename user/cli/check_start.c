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

static bool needs_bpf_engine(const struct options *options, const struct policy *policy)
{
    struct error ignored;
    AUTO(assessment_free) struct assessment assessment = {0};
    (void)engine_operations_of(KIND_LANDLOCK, options->audit)
        ->assess(policy, options->audit, &assessment, &ignored);
    return assessment.unenforceable.count && !options->best_effort;
}

/* The engine that KIND_AUTO would give, or bpf where that cannot be told. */
static enum engine_kind foresee_engine(const struct options *options, const struct policy *policy)
{
    enum lsm_state state = support_foresee_lsm();
    if (state != LSM_UNTRIED)
        return state == LSM_WORKS ? KIND_BPF : KIND_LANDLOCK;
    if (!needs_bpf_engine(options, policy))
        return KIND_BPF;
    struct error ignored;
    if (account_is_privileged())
        return support_require_lsm(&ignored) == 0 ? KIND_BPF : KIND_LANDLOCK;
    report("exec will refuse this policy unless BPF-LSM works here, which 'sudo bpfsbx doctor' "
           "finds out; 'check --engine landlock' lists the rules that need it");
    return KIND_BPF;
}

int check_start(const struct options *options, const struct policy *policy, bool is_portable,
                struct assessment *out, struct error *error)
{
    int result = options->engine == KIND_BPF && !is_portable ? support_require_lsm(error) : 0;
    if (result < 0)
        return error_set(error, -result, "exec would refuse: %s. " SUPPORT_PORTABLE_ADVICE,
                         error->text);
    enum engine_kind kind = options->engine;
    if (kind == KIND_AUTO)
        kind = is_portable ? KIND_BPF : foresee_engine(options, policy);
    const struct engine_operations *engine = engine_operations_of(kind, options->audit);
    if ((result = engine->assess(policy, options->audit, out, error)) < 0)
        return result;
    if (out->unenforceable.count && !options->best_effort && options->engine == KIND_AUTO)
        report("BPF-LSM does not work here, so exec gets the landlock "
               "engine. " SUPPORT_PORTABLE_ADVICE);

    struct trial_options trial = {
        .policy = policy, .audit = options->audit, .network_only = !engine->checks_files_in_bpf};
    struct plan_size size;
    result = trial_compile(&trial, &size, error);
    if (result < 0 || (result = plan_check_size(&size, error)) < 0)
        return result;
    return is_portable ? 0 : check_environment(options, policy, error);
}
