/* Taking a command from `exec --in`, and passing it to the spawner. */
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "engine/spawn_protocol.h"
#include "sandbox/job.h"

static void welcome(const struct sandbox *sandbox, int client)
{
    const struct sandbox_options *options = sandbox->options;
    AUTO(string_list_free) string_list secrets = event_sink_secrets(&sandbox->sink);
    *VECTOR_PUSH(&secrets) = NULL;
    AUTO_BUFFER struct buffer body = {0};
    enter_write_welcome(&body, &(struct enter_welcome){.name = options->name,
                                                       .start = sandbox_start_event(sandbox),
                                                       .audit = options->audit,
                                                       .log_allowed = options->log_allowed,
                                                       .fail_on_denial = options->fail_on_denial,
                                                       .secrets = secrets.items});
    message_reply(client, 0, NULL, &body, -1);
}

static int write_request(const struct sandbox *sandbox, const struct enter_command *command)
{
    AUTO(string_list_free)
    string_list environment = sandbox_environment(sandbox, command->directory, command->variables);
    return spawn_write_request(&(struct spawn_request){.arguments = command->arguments,
                                                       .environment = environment.items,
                                                       .directory = command->directory,
                                                       .signal_mask = &command->signal_mask});
}

/* Adds those that `start` was given, unless the command has its own with the same number. */
static int add_kept(const struct inherited_fds *kept, struct spawner_start *start, int *streams,
                    struct error *error)
{
    for (size_t i = STDIO_COUNT; i < kept->count; i++) {
        int at = 0;
        while (at < start->count && start->numbers[at] != kept->items[i])
            at++;
        if (at < start->count)
            continue;
        if (at == MAX_INHERITED_FDS)
            return error_set(error, EMFILE,
                             "a command can be handed at most %d descriptors, with the sandbox's",
                             MAX_KEPT_FDS);
        start->numbers[at] = streams[at] = kept->items[i];
        start->count++;
    }
    return 0;
}

static int spawn(struct job *job, struct enter_command *command, const int *received,
                 struct error *error)
{
    struct sandbox *sandbox = job->sandbox;
    int fds[SPAWNER_FIRST_INHERITED + MAX_INHERITED_FDS];
    int *streams = &fds[SPAWNER_FIRST_INHERITED];
    memcpy(streams, received, (size_t)command->start.count * sizeof(int));
    int result = add_kept(&sandbox->options->kept, &command->start, streams, error);
    size_t count = (size_t)command->start.count;
    struct lent_streams lent = {job->id, count, streams, command->start.numbers};
    if (result < 0 || (result = engine_lend_streams(&sandbox->engine, &lent, error)) < 0)
        return result;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket pair");
    AUTO_CLOSE int near = ends[0];
    AUTO_CLOSE int far = ends[1];
    /* The kernel then says which process the reaper is. */
    (void)setsockopt(near, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    AUTO_CLOSE int request = result = write_request(sandbox, command);
    fds[SPAWNER_REAPER_SOCKET] = far;
    fds[SPAWNER_REQUEST] = request;
    struct buffer body = {.data = (char *)&command->start, .length = sizeof(command->start)};
    if (result < 0 || (result = message_send(sandbox->spawner, SPAWNER_START, &body, fds,
                                             SPAWNER_FIRST_INHERITED + count)) < 0)
        return error_set(error, -result, "cannot pass the command into the sandbox: %s",
                         strerror(-result));
    job->reaper = take_fd(&near);
    return 0;
}

struct job *job_start(struct sandbox *sandbox, uint32_t id, int client)
{
    struct job *job = xcalloc(1, sizeof(*job));
    *job = (struct job){.sandbox = sandbox,
                        .id = id,
                        .client = client,
                        .terminal = -1,
                        .reaper = -1,
                        .reaper_handle = -1};
    welcome(sandbox, client);
    AUTO(message_free) struct message message = {0};
    AUTO(enter_command_free) struct enter_command command = {0};
    if (message_receive(client, &message) < 0 || !enter_read_command(&message, &command)) {
        close_fd(&job->client);
        return job;
    }
    job->is_running = true;
    job->shared_terminals = command.terminals;
    job->memory_kills = jobs_count_memory_kills(&sandbox->jobs);
    job->program = xstrdup(command.arguments[0]);
    job->deadline_ms = command.timeout_ms ? clock_now_ms() + command.timeout_ms : 0;
    if (command.start.terminal >= 0)
        job->terminal = take_fd(&message.fds[command.start.count]);
    event_sink_command(&sandbox->sink,
                       &(struct command_start_event){id, command.arguments, command.directory});
    if (sandbox->sink.has_died[0]) {
        struct warning_event warning = event_sink_gateway_warning(&sandbox->sink);
        job_tell_warning(job, &warning);
    }
    struct error error;
    if (spawn(job, &command, message.fds, &error) < 0)
        job_end(job, &(struct exit_event){EXIT_REFUSED, REASON_ERROR, error.text});
    return job;
}

void job_free(struct job *job)
{
    engine_recall_streams(&job->sandbox->engine, job->id);
    close_fd(&job->client);
    close_fd(&job->terminal);
    close_fd(&job->reaper);
    close_fd(&job->reaper_handle);
    buffer_free(&job->to_send);
    free(job->program);
    free(job->failure);
    free(job);
}

bool job_is_finished(const struct job *job)
{
    return job->client < 0 && job->reaper < 0 && !job->is_running;
}
