/* The bpf engine: one plan holds every rule, and commands are the launcher's children. */
#include "engine/operations.h"

static int assess(const struct policy *policy, bool audit, struct assessment *out,
                  struct error *error)
{
    (void)policy;
    (void)audit;
    (void)error;
    *out = (struct assessment){0};
    return 0;
}

static int update(struct engine *engine, const struct policy *policy,
                  const struct gateway_routing *routing, struct error *error)
{
    /* The first command's canary must meet the first plan, which learns the launcher from it. */
    if (!engine->helper->is_proven)
        return error_set(error, EAGAIN, "a sandbox cannot be reloaded before its first command");
    return engine_install_plan(engine, policy, routing, NULL, error);
}

static int create(struct engine *engine, const struct gateway_routing *routing, struct error *error)
{
    return engine_install_plan(engine, engine->options.policy, routing, NULL, error);
}

const struct engine_operations bpf_operations = {
    .name = "bpf",
    .checks_files_in_bpf = true,
    .updates_files = true,
    .assess = assess,
    .create = create,
    .enter = child_enter,
    .signal = child_signal,
    .next_event = child_next_event,
    .update = update,
    .destroy = child_destroy,
};
