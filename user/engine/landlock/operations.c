/* The landlock engine's table. The launcher starts init, and init does all the rest. */
#include "engine/operations.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <string.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/tree.h"
#include "engine/landlock/assess.h"
#include "engine/landlock/assess_network.h"
#include "engine/landlock/orphans.h"
#include "engine/landlock/start.h"

enum {
    INIT_EXIT_MS = 60000 /* for init to end the tasks and remove their files, before it is killed */
};

static int assess(const struct policy *policy, bool audit, struct assessment *out,
                  struct error *error)
{
    struct landlock_support support;
    int result = landlock_probe_quickly(&support, error);
    if (result < 0)
        return result;
    if (audit && !support.has_broker)
        return error_set(error, EOPNOTSUPP,
                         "an audit needs the broker, which cannot run because %s",
                         support.why_no_broker.text);
    *out = landlock_assess(policy, &support, audit);
    return 0;
}

static int create(struct engine *engine, const struct gateway_routing *routing, struct error *error)
{
    struct landlock_state *state = engine->state = xcalloc(1, sizeof(*state));
    state->link = (struct init_link){.listener = &engine->options.listener, .socket = -1};
    int result = landlock_start_init(engine, routing, error);
    engine->first_process = state->init;
    engine->own_tasks = 1 + INIT_BROKER_THREADS;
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
    if (command && message_try_send(state->link.socket, INIT_SIGNAL, &signal, sizeof(signal)))
        command->continues_sent += number == SIGCONT;
    if (number == SIGCONT)
        continue_init(state);
}

static int update(struct engine *engine, const struct policy *policy,
                  const struct gateway_routing *routing, struct error *error)
{
    const struct landlock_state *state = engine->state;
    int result = landlock_check_update(engine->options.policy, policy, &state->mode, error);
    if (result < 0)
        return result;
    /* The base reads its file rules off the workspace, which a task has had its hands on. */
    struct policy rules = *policy;
    if (!state->mode.audit)
        rules.files = engine->options.policy->files;
    AUTO_BUFFER struct buffer body = {0};
    init_write_rules(&body, &rules, routing);
    continue_init(state);
    return link_ask(&state->link, INIT_UPDATE, &body, &(struct inherited_fds){0}, error);
}

static void reap_init(struct landlock_state *state, int flags)
{
    if (!state->init || waitpid(state->init, &state->init_status, flags) <= 0)
        return;
    state->init = 0;
    if (!state->link.shared->has_finished)
        orphans_kill();
}

static int explain_death(int status, struct error *error)
{
    if (WIFSIGNALED(status))
        return error_set(error, ECHILD, "bpfsbx-init was killed by SIG%s, so the command is ended",
                         sigabbrev_np(WTERMSIG(status)) ?: "RT");
    return error_set(error, ECHILD, "bpfsbx-init exited with status %d, so the command is ended",
                     WEXITSTATUS(status));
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
        if (!command->has_event || (!state->init && WIFSTOPPED(command->wait_status)))
            continue;
        *out = (struct command_event){command->id, command->wait_status};
        command->has_event = false;
        if (!WIFSTOPPED(out->wait_status))
            *command = link->commands.items[--link->commands.count];
        return 1;
    }
    return state->init ? 0 : explain_death(state->init_status, error);
}

static void drain(struct init_link *link)
{
    struct error error;
    for (int result; (result = link_receive(link, &error));)
        if (result < 0)
            report("%s", error.text);
}

/* Init sends a decision before it answers the call, so they are all in the socket. */
static void flush(struct engine *engine)
{
    struct landlock_state *state = engine->state;
    struct error error;
    if (link_receive(&state->link, &error) < 0)
        report("%s", error.text);
}

static int lend(struct engine *engine, const struct lent_streams *streams, struct error *error)
{
    const struct landlock_state *state = engine->state;
    struct command_start request = {.id = (int)streams->id};
    struct inherited_fds fds = {0};
    for (size_t i = 0; i < streams->count; i++) {
        /* Any task may open a pipe again. Most commands have nothing else, and skip the message. */
        struct statfs system;
        if (fstatfs(streams->fds[i], &system) == 0 && system.f_type == PIPEFS_MAGIC)
            continue;
        request.numbers[request.count++] = streams->numbers[i];
        fds.items[fds.count++] = streams->fds[i];
    }
    struct buffer body = {.data = (char *)&request, .length = sizeof(request)};
    return fds.count ? link_ask(&state->link, INIT_LEND, &body, &fds, error) : 0;
}

static void recall(struct engine *engine, uint32_t id)
{
    const struct landlock_state *state = engine->state;
    if (state)
        (void)message_try_send(state->link.socket, INIT_RECALL, &id, sizeof(id));
}

/* At the end of its input, init kills every task, removes what they left and exits. */
static void end_init(struct engine *engine, struct landlock_state *state)
{
    struct pollfd wait = {.fd = state->link.socket, .events = POLLIN};
    (void)shutdown(wait.fd, SHUT_WR);
    continue_init(state);
    uint64_t deadline_ms = clock_now_ms() + INIT_EXIT_MS;
    while (!state->link.has_closed && clock_now_ms() < deadline_ms &&
           poll(&wait, 1, clock_until(deadline_ms)) > 0)
        drain(&state->link);
    if (!state->link.has_closed)
        (void)kill(state->init, SIGKILL);
    /*
     * Once init has finished, only the kernel's work on the namespaces is left. A cgroup cannot be
     * removed before that, and a container, which allows none, may have no one to reap an orphan.
     */
    bool can_leave =
        state->link.shared->has_finished && state->mode.has_namespaces && !engine->limiter;
    reap_init(state, can_leave ? WNOHANG : 0);
    drain(&state->link);
}

static void remove_run_directory(const struct engine_options *options)
{
    struct error error;
    int result = account_assume(options->user, &error);
    if (result == 0)
        result = tree_remove(AT_FDCWD, options->run_directory);
    account_resume(options->user);
    if (result < 0)
        report("cannot remove %s: %s", options->run_directory, strerror(-result));
}

static struct limit_counts destroy(struct engine *engine)
{
    AUTO_FREE struct landlock_state *state = TAKE_PTR(engine->state);
    struct shared_state *shared = state ? state->link.shared : NULL;
    if (state && state->init)
        end_init(engine, state);
    /* Only init knew which files the tasks made there, and which they moved in. */
    if (!shared || (!shared->has_finished && !state->last_id))
        remove_run_directory(&engine->options);
    else if (!shared->has_finished)
        report("kept %s, since it may hold files of yours", engine->options.run_directory);
    if (state)
        link_close(&state->link);
    return (struct limit_counts){0};
}

const struct engine_operations landlock_operations = {
    .name = "landlock",
    .has_broker = true,
    .assess = assess,
    .create = create,
    .enter = landlock_start_command,
    .lend = lend,
    .recall = recall,
    .flush = flush,
    .signal = send_signal,
    .next_event = next_event,
    .update = update,
    .destroy = destroy,
};
