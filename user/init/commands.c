#include "init/commands.h"

#include <fcntl.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "engine/landlock/bind_mount.h"
#include "init/broker.h"
#include "init/confine.h"

/* The host's /dev/pts is covered, so ttyname(3) finds the command's terminal as /dev/console. */
static int name_terminal(const struct init *sandbox, const command_list *commands,
                         const struct streams *streams, struct error *error)
{
    AUTO_CLOSE int terminal = streams_find_terminal(sandbox, streams);
    AUTO_CLOSE int console = terminal < 0 ? -1 : bind_mount_open(AT_FDCWD, "/dev/console");
    struct stat wanted;
    struct stat named;
    if (console < 0 || fstat(terminal, &wanted) < 0 || fstat(console, &named) < 0)
        return 0;
    if (wanted.st_dev == named.st_dev && wanted.st_ino == named.st_ino)
        return 1;
    VECTOR_FOR_EACH (other, commands)
        if (other->pid && other->has_console)
            return error_set(error, EBUSY,
                             "another command in this sandbox has another terminal, and the "
                             "landlock engine can name only one; redirect the standard streams");
    return bind_mount_device(terminal, "", console) == 0;
}

/* A network socket from outside could be passed to any task, so all must be brokered or none. */
static int choose_brokering(struct init *sandbox, const struct streams *streams,
                            struct error *error)
{
    if (sandbox->mediates_sockets || !streams_hold_network_socket(streams))
        return 0;
    if (sandbox->ruleset < 0)
        return error_set(error, EINVAL,
                         "the landlock engine can confine an inherited network socket only if the "
                         "sandbox's first command had one too; use a pipe or a new sandbox");
    sandbox->mediates_sockets = true;
    return 0;
}

static int start(struct init *sandbox, command_list *commands, int id, struct command_fds *fds,
                 struct error *error)
{
    int result = streams_check(&fds->streams, error);
    if (result < 0 || (result = choose_brokering(sandbox, &fds->streams, error)) < 0 ||
        (result = name_terminal(sandbox, commands, &fds->streams, error)) < 0)
        return result;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot start the command's process");
    AUTO_CLOSE int handshake = ends[0];
    AUTO_CLOSE int far_end = fds->handshake = ends[1];
    struct command command = {.status.id = id, .listener = -1, .has_console = result};
    streams_reopen(sandbox, &fds->streams, &command.inputs);
    if ((command.pid = fork()) < 0) {
        result = error_errno(error, "cannot start the command's process");
        streams_pass_back_offsets(&command.inputs);
        return result;
    }
    if (command.pid == 0) {
        close_fd(&handshake);
        confine_and_exec(sandbox, fds);
    }
    /* That process adds rules for its own streams, which no later command should have. */
    close_fd(&sandbox->ruleset);
    command.handshake = take_fd(&handshake);
    *VECTOR_PUSH(commands) = command;
    return 0;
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
        .streams = {count, &message->fds[START_FIRST_INHERITED], request.numbers}};
    struct error error;
    if (start(sandbox, commands, request.id, &fds, &error) < 0)
        confine_report_failure(fds.result, EXIT_REFUSED, &error);
    return true;
}

bool commands_serve(struct init *sandbox, command_list *commands, struct message *message)
{
    if (message->type == INIT_START)
        return serve_start(sandbox, commands, message);
    struct cursor body = fields_open(&message->body);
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
            if (WIFEXITED(status) || WIFSIGNALED(status)) {
                command->pid = 0;
                streams_pass_back_offsets(&command->inputs);
            }
        }
}

void commands_take_listener(const struct init *sandbox, struct command *command)
{
    int number;
    if (read(command->handshake, &number, sizeof(number)) == sizeof(number)) {
        AUTO_CLOSE int process = pidfd_open(command->pid, 0);
        command->listener = process < 0 ? -1 : pidfd_getfd(process, number, 0);
        int code = command->listener < 0 ? errno : 0;
        /* Under a limit on tasks, the broker's thread takes its place before the command can. */
        if (!code && sandbox->options.policy->limits.pids)
            broker_start(sandbox, &command->listener);
        (void)send(command->handshake, &code, sizeof(code), MSG_NOSIGNAL);
    }
    close_fd(&command->handshake);
}

bool commands_report(command_list *commands)
{
    bool has_room = true;
    for (size_t i = commands->count; i--;) {
        struct command *command = &commands->items[i];
        if (command->is_status_unsent &&
            init_try_send(INIT_SOCKET, INIT_STATUS, &command->status, sizeof(command->status)))
            command->is_status_unsent = false;
        if (command->is_status_unsent)
            has_room = false;
        else if (!command->pid && command->handshake < 0 && command->listener < 0)
            *command = commands->items[--commands->count];
    }
    return has_room;
}
