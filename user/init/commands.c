#include "init/commands.h"

#include <sys/wait.h>

#include "init/broker.h"
#include "init/confine.h"
#include "init/files/held.h"
#include "init/files/own.h"
#include "init/files/restricted.h"
#include "init/filter.h"
#include "init/ruleset.h"

/* Not before the first command, because both Landlock domains must include its streams. */
static int prepare(struct init *sandbox, const struct streams *streams, struct error *error)
{
    static bool is_prepared;
    if (is_prepared)
        return 0;
    own_prepare(sandbox);
    restricted_prepare(sandbox);
    int result = sandbox->options.mode.audit ? 0 : ruleset_prepare(sandbox, streams, error);
    is_prepared = result == 0;
    return result;
}

static int start(struct init *sandbox, command_list *commands, int id, struct command_fds *fds,
                 struct error *error)
{
    int result = streams_admit(sandbox, &fds->streams, error);
    if (result < 0 || (result = prepare(sandbox, &fds->streams, error)) < 0)
        return result;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot start the command's process");
    AUTO_CLOSE int handover = ends[0];
    AUTO_CLOSE int far_end = fds->handover = ends[1];
    struct command command = {.status.id = id, .pid = fork()};
    if (command.pid < 0)
        return error_errno(error, "cannot start the command's process");
    if (command.pid == 0) {
        close_fd(&handover);
        confine_and_exec(sandbox, fds);
    }
    command.handover = take_fd(&handover);
    if (sandbox->leaves_group_later)
        (void)setpgid(0, 0);
    /* Not before the fork: the command would inherit it, and its refusals would not be logged. */
    if (!sandbox->options.runs_several && (result = filter_confine_init(error)) < 0)
        (void)kill(command.pid, SIGKILL);
    command.broker = broker_prepare(sandbox);
    *VECTOR_PUSH(commands) = command;
    return result;
}

static bool serve_start(struct init *sandbox, command_list *commands, struct message *message)
{
    struct cursor body = fields_open(&message->body);
    struct command_start request;
    field_bytes(&body, &request, sizeof(request));
    size_t count = (size_t)request.count;
    if (body.overrun || count < STDIO_COUNT || count > MAX_INHERITED_FDS ||
        message->fd_count != START_FIRST_INHERITED + count)
        return false;
    struct command_fds fds = {
        .request = message->fds[START_REQUEST],
        .result = message->fds[START_RESULT],
        .streams = {count, &message->fds[START_FIRST_INHERITED], request.numbers, 0}};
    struct error error;
    if (start(sandbox, commands, request.id, &fds, &error) < 0)
        confine_report_failure(fds.result, EXIT_REFUSED, &error);
    return true;
}

static bool serve_lend(const struct init *sandbox, struct message *message)
{
    struct cursor body = fields_open(&message->body);
    struct command_start request;
    field_bytes(&body, &request, sizeof(request));
    size_t count = (size_t)request.count;
    if (body.overrun || count > MAX_INHERITED_FDS || message->fd_count != 1 + count)
        return false;
    struct error error;
    struct streams streams = {count, &message->fds[1], request.numbers, request.id};
    message_reply(message->fds[0], streams_admit(sandbox, &streams, &error), &error, NULL, -1);
    return true;
}

bool commands_serve(struct init *sandbox, command_list *commands, struct message *message)
{
    if (message->type == INIT_START)
        return serve_start(sandbox, commands, message);
    if (message->type == INIT_LEND)
        return serve_lend(sandbox, message);
    struct cursor body = fields_open(&message->body);
    if (message->type == INIT_RECALL) {
        int loan;
        field_bytes(&body, &loan, sizeof(loan));
        held_recall(loan);
        return !body.overrun;
    }
    struct command_signal signal;
    field_bytes(&body, &signal, sizeof(signal));
    if (message->type != INIT_SIGNAL || body.overrun)
        return false;
    VECTOR_FOR_EACH (command, commands) {
        if (command->status.id != signal.id || !command->pid)
            continue;
        (void)kill(command->pid, signal.number);
        command->continues += signal.number == SIGCONT;
    }
    return true;
}

void commands_reap(command_list *commands)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL)) > 0;)
        VECTOR_FOR_EACH (command, commands) {
            if (command->pid != pid)
                continue;
            command->status.wait_status = status;
            command->status.continues = command->continues;
            command->is_status_unsent = true;
            if (WIFEXITED(status) || WIFSIGNALED(status))
                command->pid = 0;
        }
}

void commands_take_listener(const struct init *sandbox, struct command *command)
{
    int listener = filter_take_listener(sandbox, command->handover, command->pid);
    broker_start(TAKE_PTR(command->broker), listener);
    close_fd(&command->handover);
}

bool commands_report(command_list *commands)
{
    bool has_room = true;
    for (size_t i = commands->count; i--;) {
        struct command *command = &commands->items[i];
        if (command->is_status_unsent &&
            message_try_send(INIT_SOCKET, INIT_STATUS, &command->status, sizeof(command->status)))
            command->is_status_unsent = false;
        if (command->is_status_unsent)
            has_room = false;
        else if (!command->pid && command->handover < 0)
            *command = commands->items[--commands->count];
    }
    return has_room;
}
