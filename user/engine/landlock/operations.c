/* The landlock engine: BPF programs hold the network rules, and init sets up all the rest. */
#include "engine/operations.h"

#include <sys/wait.h>

#include "engine/landlock/landlock.h"

struct landlock_state {
    struct landlock_options options;
    struct landlock *sandbox;
    pid_t child;
};

static int assess(const struct policy *policy, bool audit, struct assessment *out,
                  struct error *error)
{
    int abi = landlock_probe(error);
    if (abi < 0)
        return abi;
    struct landlock_assessment found = landlock_assess(policy, abi, audit);
    *out = (struct assessment){found.unenforceable, found.gaps};
    return 0;
}

static int update(struct engine *engine, const struct policy *policy,
                  const struct gateway_routing *routing, struct error *error)
{
    return engine_install_plan(engine, policy, routing, NULL, error);
}

static int create_for_audit(struct engine *engine, const struct gateway_routing *routing,
                            struct error *error)
{
    return update(engine, engine->options.policy, routing, error);
}

static int create(struct engine *engine, const struct gateway_routing *routing, struct error *error)
{
    const struct engine_options *options = &engine->options;
    struct landlock_state *state = engine->state = xcalloc(1, sizeof(*state));
    state->options = (struct landlock_options){.policy = options->policy,
                                               .user = options->user,
                                               .abi = landlock_probe(error),
                                               .log_allowed = options->log_allowed,
                                               .on_decision = options->listener.on_decision,
                                               .on_lost = options->listener.on_lost,
                                               .context = options->listener.context};
    int result = update(engine, options->policy, routing, error);
    if (result == 0)
        result = engine->helper->methods->make_user_namespace(
            engine->helper, &state->options.user_namespace, error);
    engine->own_tasks = 2 + (state->options.user_namespace >= 0);
    return result;
}

static int become_init(struct engine *engine, const struct spawn_request *request, pid_t launcher,
                       struct error *error)
{
    struct landlock_state *state = engine->state;
    if (landlock_enter(state->sandbox, launcher, error) < 0 ||
        account_become(engine->options.user, error) < 0 || landlock_seal(state->sandbox, error) < 0)
        return EXIT_REFUSED;
    return spawn_exec(request, error);
}

static int enter(struct engine *engine, const struct spawn_request *request, int *status,
                 struct error *error)
{
    struct landlock_state *state = engine->state;
    *status = EXIT_REFUSED;
    state->options.fds = *request->fds;
    int result = landlock_prepare(&state->options, &state->sandbox, error);
    if (result < 0)
        return result;
    state->child = child_start(engine, request, become_init, true, status, error);
    landlock_started(state->sandbox);
    engine->wait_fds[0] = landlock_fd(state->sandbox);
    engine->wait_fds[1] = landlock_status_fd(state->sandbox);
    return state->child;
}

static void send_signal(struct engine *engine, int id, int number)
{
    struct landlock_state *state = engine->state;
    landlock_signal(state->sandbox, number);
    /* An init that was stopped along with the launcher could pass nothing on. */
    if (number == SIGCONT && id == state->child)
        (void)kill(id, number);
}

static int next_event(struct engine *engine, struct command_event *out, struct error *error)
{
    struct landlock_state *state = engine->state;
    int result = landlock_service(state->sandbox, error);
    if (result < 0 || state->child <= 0)
        return result;
    out->id = state->child;
    int status;
    if (waitpid(state->child, &status, WNOHANG) > 0) {
        out->wait_status = landlock_wait_status(state->sandbox, status);
        state->child = 0;
        return 1;
    }
    int stop = 0;
    bool is_stopped = engine->wait_fds[1] >= 0 && landlock_take_stop(state->sandbox, &stop);
    engine->wait_fds[1] = landlock_status_fd(state->sandbox);
    out->wait_status = W_STOPCODE(stop);
    return is_stopped;
}

static struct limit_counts destroy(struct engine *engine)
{
    AUTO_FREE struct landlock_state *state = engine->state;
    struct limit_counts counts = engine->helper->methods->close(engine->helper);
    if (state)
        landlock_finish(state->sandbox);
    return counts;
}

const struct engine_operations landlock_operations = {
    .name = "landlock",
    .assess = assess,
    .create = create,
    .enter = enter,
    .signal = send_signal,
    .next_event = next_event,
    .update = update,
    .destroy = destroy,
};

const struct engine_operations landlock_audit_operations = {
    .name = "landlock",
    .updates_files = true,
    .assess = assess,
    .create = create_for_audit,
    .enter = child_enter,
    .signal = child_signal,
    .next_event = child_next_event,
    .update = update,
    .destroy = child_destroy,
};
