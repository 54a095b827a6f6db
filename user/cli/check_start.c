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

/* The engine that KIND_AUTO would give, as far as that shows with nothing started. */
static enum engine_kind foresee_engine(void)
{
    bool is_root = account_is_privileged() && programs_may_load();
    AUTO_CLOSE int daemon = is_root ? -1 : helper_connect_to_daemon();
    if ((!is_root && daemon < 0) || support_is_ruled_out())
        return KIND_LANDLOCK;
    enum lsm_state state = support_foresee_lsm();
    struct error ignored;
    bool may_work = state == LSM_UNTRIED && (!is_root || support_require_lsm(&ignored) == 0);
    return state == LSM_WORKS || may_work ? KIND_BPF : KIND_LANDLOCK;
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
                struct assessment *out, struct error *error)
{
    int result = options->engine == KIND_BPF && !is_portable ? support_require_lsm(error) : 0;
    if (result < 0)
        return error_set(error, -result, "exec would refuse: %s. " SUPPORT_PORTABLE_ADVICE,
                         error->text);
    enum engine_kind kind = options->engine;
    if (kind == KIND_AUTO)
        kind = is_portable ? KIND_BPF : foresee_engine();
    const struct engine_operations *engine = engine_operations_of(kind);
    if ((result = engine->assess(policy, options->audit, out, error)) < 0)
        return result;
    if (out->unenforceable.count && !options->best_effort && options->engine == KIND_AUTO)
        report("exec gets the landlock engine here; 'bpfsbx doctor' says "
               "why. " SUPPORT_PORTABLE_ADVICE);

    if ((result = check_size(kind, &(struct trial_options){policy, options->audit}, error)) < 0)
        return result;
    return is_portable ? 0 : check_environment(options, policy, error);
}
