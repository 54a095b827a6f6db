#include <malloc.h>

#include "sandbox/launcher.h"
#include "workspace/private_home.h"

enum {
    MANY_RULES = 1000
};

/* Nothing degrades silently: a rule that cannot be held stops the run, or is named. */
static int give_way(struct launcher *launcher, const char *what, struct error *error)
{
    if (!launcher->options->best_effort)
        return error_set(error, EOPNOTSUPP, "%s; drop it, or give --best-effort", what);
    report("not enforced: %s", what);
    string_list_add(&launcher->gaps, what);
    return 0;
}

static int apply_limits(struct launcher *launcher, struct error *error)
{
    const struct limits *limits = &launcher->options->policy->limits;
    struct helper *helper = launcher->helper;
    uint64_t own_tasks = limits->pids ? landlock_own_tasks(launcher->landlock) : 0;
    const uint64_t values[LIMIT_COUNT] = {[LIMIT_MEMORY] = limits->memory_bytes,
                                          [LIMIT_PIDS] = limits->pids + own_tasks,
                                          [LIMIT_MILLICPUS] = limits->millicpus};
    for (enum cgroup_limit kind = 0; kind < LIMIT_COUNT; kind++) {
        int result = values[kind] ? helper->methods->limit(helper, kind, values[kind], error) : 0;
        if (result == -EOPNOTSUPP)
            result = give_way(launcher, error->text, error);
        if (result < 0)
            return result;
    }
    return 0;
}

static int assess_landlock(struct launcher *launcher, int abi, struct error *error)
{
    const struct run_options *options = launcher->options;
    AUTO(landlock_assessment_free)
    struct landlock_assessment assessment = landlock_assess(options->policy, abi, options->audit);
    VECTOR_FOR_EACH (rule, &assessment.unenforceable) {
        int result = give_way(launcher, *rule, error);
        if (result < 0)
            return result;
    }
    VECTOR_FOR_EACH (gap, &assessment.gaps)
        string_list_add(&launcher->gaps, *gap);
    return 0;
}

static int prepare_landlock(struct launcher *launcher, int abi, struct error *error)
{
    const struct run_options *options = launcher->options;
    struct landlock_options landlock = {
        .policy = options->policy,
        .user = options->user,
        .fds = *options->fds,
        .abi = abi,
        .user_namespace = -1,
        .audit = options->audit,
        .log_allowed = options->log_allowed,
        .on_decision = event_sink_decision,
        .on_lost = event_sink_lost,
        .context = &launcher->sink,
    };
    struct helper *helper = launcher->helper;
    int result =
        options->audit
            ? 0
            : helper->methods->make_user_namespace(helper, &landlock.user_namespace, error);
    return result < 0 ? result : landlock_prepare(&landlock, &launcher->landlock, error);
}

static int prepare_home(const struct run_options *options, struct error *error)
{
    int result = account_assume(options->user, error);
    if (result == 0)
        result = home_prepare(options->policy, options->run_directory, error);
    account_resume(options->user);
    return result;
}

static int update_gateway(struct launcher *launcher, const struct policy *policy,
                          struct error *error)
{
    const struct run_options *options = launcher->options;
    struct gateway_link **gateway = &launcher->sink.gateways[0];
    if (*gateway)
        return gateway_reload(*gateway, policy, error);
    if (!gateway_is_needed(policy, options->audit))
        return 0;
    struct gateway_options start = {
        .policy = policy,
        .user = options->user,
        .caller = options->caller,
        .environment = environ,
        .directory = options->run_directory,
        .audit = options->audit,
        .report_allowed = options->log_allowed,
    };
    return gateway_start(&start, gateway, error);
}

int launcher_apply(struct launcher *launcher, const struct policy *policy, struct error *error)
{
    int result = update_gateway(launcher, policy, error);
    if (result < 0)
        return result;
    struct helper *helper = launcher->helper;
    struct plan_options options = {.policy = policy,
                                   .audit = launcher->options->audit,
                                   .log_allowed = launcher->options->log_allowed,
                                   .network_only = helper->kind == KIND_LANDLOCK,
                                   .fds = launcher->options->fds};
    event_sink_add_routes(&launcher->sink, &options);
    struct compiled_plan *plan;
    result = plan_compile(&options, &plan, error);
    if (result == 0)
        result = helper->methods->install(helper, plan, error);
    /* Reading and compiling a long policy takes more memory than keeping it. */
    if (policy->files.count + policy->addresses.count + policy->names.count > MANY_RULES)
        malloc_trim(0);
    return result;
}

int launcher_prepare(struct launcher *launcher, struct error *error)
{
    const struct run_options *options = launcher->options;
    bool uses_landlock = launcher->helper->kind == KIND_LANDLOCK;
    int abi = uses_landlock ? landlock_probe(error) : 0;
    int result = abi < 0 ? abi : 0;
    if (result == 0 && uses_landlock)
        result = assess_landlock(launcher, abi, error);
    if (result == 0 && !options->audit)
        result = prepare_home(options, error);
    if (result == 0)
        result = launcher_apply(launcher, options->policy, error);
    if (result == 0 && uses_landlock)
        result = prepare_landlock(launcher, abi, error);
    return result == 0 ? apply_limits(launcher, error) : result;
}
