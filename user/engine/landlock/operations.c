/* The landlock engine: BPF programs hold the network rules, and init sets up all the rest. */
#include "engine/operations.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "engine/landlock/aside.h"
#include "engine/landlock/assess.h"
#include "engine/landlock/probe.h"
#include "engine/landlock/start.h"

enum {
    OWN_TASKS = 2,       /* init, and one broker thread */
    INIT_EXIT_MS = 5000, /* for init to end the sandbox, before the helper kills it */
};

static int assess(const struct policy *policy, bool audit, struct assessment *out,
                  struct error *error)
{
    int abi = landlock_probe(error);
    if (abi < 0)
        return abi;
    *out = landlock_assess(policy, abi, audit);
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
    struct landlock_state *state = engine->state = xcalloc(1, sizeof(*state));
    state->link = (struct init_link){.listener = &engine->options.listener, .socket = -1};
    int result = update(engine, engine->options.policy, routing, error);
    if (result == 0)
        result = landlock_start_init(engine, error);
    engine->own_tasks = OWN_TASKS;
    engine->wait_fds[0] = state->link.socket;
    return result;
}

/* An init that was stopped along with the launcher's process group could serve nothing. */
static void continue_init(const struct landlock_state *state)
{
    if (state->init)
        (void)kill(state->init, SIGCONT);
}

static void send_signal(struct engine *engine, int id, int number)
{
    struct landlock_state *state = engine->state;
    struct running_command *command = link_find_command(&state->link, id);
    struct command_signal signal = {id, number};
    if (command && init_try_send(state->link.socket, INIT_SIGNAL, &signal, sizeof(signal)))
        command->continues_sent += number == SIGCONT;
    if (number == SIGCONT)
        continue_init(state);
}

static void reap_init(struct landlock_state *state, int flags)
{
    if (state->init && waitpid(state->init, &state->init_status, flags) > 0)
        state->init = 0;
}

static int next_event(struct engine *engine, struct command_event *out, struct error *error)
{
    struct landlock_state *state = engine->state;
    struct init_link *link = &state->link;
    /* In this order, all that a dead init has sent is read before its death is reported. */
    reap_init(state, WNOHANG);
    int result;
    do
        result = link_receive(link, error);
    while (result > 0 && !state->init);
    if (link->has_closed)
        engine->wait_fds[0] = -1;
    if (result < 0)
        return result;
    VECTOR_FOR_EACH (command, &link->commands) {
        bool has_ended = command->has_event && !WIFSTOPPED(command->wait_status);
        /* The kernel kills every task of a pid namespace along with its init. */
        if (!has_ended && !state->init)
            command->wait_status = state->init_status;
        else if (!command->has_event)
            continue;
        *out = (struct command_event){command->id, command->wait_status};
        command->has_event = false;
        if (!WIFSTOPPED(out->wait_status))
            *command = link->commands.items[--link->commands.count];
        return 1;
    }
    return state->init ? 0 : error_set(error, ECHILD, "the sandbox's init process has ended");
}

static void drain(struct init_link *link)
{
    struct error error;
    for (int result; (result = link_receive(link, &error));)
        if (result < 0)
            report("%s", error.text);
}

/* At the end of its input, init kills what the commands have left, sweeps and exits. */
static void let_init_finish(struct landlock_state *state)
{
    struct pollfd wait = {.fd = state->link.socket, .events = POLLIN};
    (void)shutdown(wait.fd, SHUT_WR);
    continue_init(state);
    uint64_t deadline_ms = clock_now_ms() + INIT_EXIT_MS;
    while (!state->link.has_closed && clock_now_ms() < deadline_ms &&
           poll(&wait, 1, clock_until(deadline_ms)) > 0)
        drain(&state->link);
    reap_init(state, state->link.has_closed ? 0 : WNOHANG);
}

/* Once no task is left: sets aside any protected name that a killed init did not. */
static void finish(struct landlock_state *state)
{
    struct shared_state *shared = state->link.shared;
    const struct account *user = state->layout.user;
    struct sweep job = {&state->layout, shared->must_stay_absent, link_report_set_aside,
                        &state->link};
    struct error error;
    drain(&state->link);
    if (shared->is_sweep_owed) {
        if (account_assume(user, &error) < 0 || aside_sweep(&job, &error) < 0)
            report("%s", error.text);
        account_resume(user);
    }
    (void)munmap(shared, sizeof(*shared) + state->layout.guards.count);
}

static struct limit_counts destroy(struct engine *engine)
{
    AUTO_FREE struct landlock_state *state = engine->state;
    if (state && state->init && !state->link.commands.count)
        let_init_finish(state);
    struct limit_counts counts = engine->helper->methods->close(engine->helper);
    if (!state)
        return counts;
    reap_init(state, WNOHANG);
    if (state->link.shared)
        finish(state);
    close_fd(&state->link.socket);
    buffer_free(&state->link.received);
    free(state->link.commands.items);
    layout_free(&state->layout);
    return counts;
}

const struct engine_operations landlock_operations = {
    .name = "landlock",
    .assess = assess,
    .create = create,
    .enter = landlock_start_command,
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
