/* The bpf engine: one plan holds every rule, and commands are the launcher's children. */
#include "engine/operations.h"

#include "base/cleanup.h"

/* What the next plan is made of. */
struct bpf_state {
    const struct policy *policy;
    struct gateway_routing routing;
    const struct inherited_fds *fds; /* the latest command's */
};

static int assess(const struct policy *policy, bool audit, struct assessment *out,
                  struct error *error)
{
    (void)policy;
    (void)audit;
    (void)error;
    *out = (struct assessment){0};
    return 0;
}

static int create(struct engine *engine, const struct gateway_routing *routing, struct error *error)
{
    (void)error;
    struct bpf_state *state = engine->state = xcalloc(1, sizeof(*state));
    *state = (struct bpf_state){.policy = engine->options.policy, .routing = *routing};
    return 0;
}

static int enter(struct engine *engine, const struct spawn_request *request, int *status,
                 struct error *error)
{
    struct bpf_state *state = engine->state;
    *status = EXIT_REFUSED;
    state->fds = request->fds;
    int result = engine_install_plan(engine, state->policy, &state->routing, state->fds, error);
    return result < 0 ? result : child_enter(engine, request, status, error);
}

static int update(struct engine *engine, const struct policy *policy,
                  const struct gateway_routing *routing, struct error *error)
{
    struct bpf_state *state = engine->state;
    int result = engine_install_plan(engine, policy, routing, state->fds, error);
    if (result == 0)
        *state = (struct bpf_state){policy, *routing, state->fds};
    return result;
}

const struct engine_operations bpf_operations = {
    .name = "bpf",
    .checks_files_in_bpf = true,
    .updates_files = true,
    .assess = assess,
    .create = create,
    .enter = enter,
    .signal = child_signal,
    .next_event = child_next_event,
    .update = update,
    .destroy = child_destroy,
};
