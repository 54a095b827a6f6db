#include "init/loop.h"

#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>

#include "init/blocking_call.h"
#include "init/commands.h"
#include "init/files/git_config.h"
#include "init/files/own.h"
#include "init/launcher.h"
#include "init/network/network.h"
#include "init/processes/ipc.h"
#include "init/processes/members.h"

struct loop {
    struct init *sandbox;
    command_list commands;
    int signals; /* a signalfd for SIGCHLD */
    int ticks;   /* for the calls that block */
};

static _Noreturn void finish(const struct init *sandbox)
{
    members_kill_all();
    own_stop_changes();
    ipc_remove_own();
    git_config_release_all();
    own_remove_all(sandbox);
    sandbox->shared->has_finished = true;
    /* The launcher need not wait while the kernel takes the namespaces down. */
    (void)shutdown(INIT_SOCKET, SHUT_RDWR);
    /* The launcher gives this status to any command that was still running. */
    _exit(128 + SIGKILL);
}

static bool serve_update(struct init *sandbox, const struct message *message)
{
    struct cursor body = fields_open(&message->body);
    const struct init_rules *rules = init_read_rules(&body);
    if (!rules || body.overrun || message->fd_count != 1)
        return false;
    sandbox->rules = rules;
    message_reply(message->fds[0], 0, NULL, NULL, -1);
    return true;
}

static int serve_launcher(struct loop *loop, struct error *error)
{
    AUTO(message_free) struct message message = {0};
    int result = message_receive(INIT_SOCKET, &message);
    if (result == -ECONNRESET)
        finish(loop->sandbox);
    if (result == 0 &&
        !(message.type == INIT_UPDATE ? serve_update(loop->sandbox, &message)
                                      : commands_serve(loop->sandbox, &loop->commands, &message)))
        result = -EPROTO;
    return result < 0
               ? error_set(error, -result, "init cannot read a request: %s", strerror(-result))
               : 0;
}

static int wait_and_serve(struct loop *loop, struct error *error)
{
    enum {
        SIGNALS,
        LAUNCHER,
        NETWORK,
        TICKS,
        FIRST_COMMAND
    };
    bool has_room = commands_report(&loop->commands);
    network_tend(loop->sandbox);
    size_t count = FIRST_COMMAND + loop->commands.count;
    AUTO_FREE struct pollfd *waits = xcalloc(count, sizeof(*waits));
    waits[SIGNALS] = (struct pollfd){.fd = loop->signals, .events = POLLIN};
    waits[LAUNCHER] =
        (struct pollfd){.fd = INIT_SOCKET, .events = has_room ? POLLIN : POLLIN | POLLOUT};
    waits[NETWORK] = (struct pollfd){.fd = network_wait_fd(), .events = POLLIN};
    waits[TICKS] = (struct pollfd){.fd = loop->ticks, .events = POLLIN};
    struct pollfd *wait = &waits[FIRST_COMMAND];
    VECTOR_FOR_EACH (command, &loop->commands)
        *wait++ = (struct pollfd){.fd = command->handover, .events = POLLIN};
    if (poll(waits, count, -1) < 0 && errno != EINTR)
        return error_errno(error, "cannot watch the sandbox");

    wait = &waits[FIRST_COMMAND];
    VECTOR_FOR_EACH (command, &loop->commands)
        if (wait++->revents)
            commands_take_listener(loop->sandbox, command);
    if (waits[TICKS].revents)
        blocking_calls_watch();
    int result = waits[LAUNCHER].revents & ~POLLOUT ? serve_launcher(loop, error) : 0;
    struct signalfd_siginfo signal;
    if (waits[SIGNALS].revents && read(loop->signals, &signal, sizeof(signal)) > 0)
        commands_reap(&loop->commands);
    return result;
}

void loop_run(struct init *sandbox)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    struct loop loop = {.sandbox = sandbox,
                        .signals = signalfd(-1, &wanted, SFD_NONBLOCK | SFD_CLOEXEC),
                        .ticks = blocking_calls_prepare()};
    struct error error;
    int result = loop.signals < 0 || loop.ticks < 0
                     ? error_errno(&error, "init cannot watch for signals")
                     : 0;
    while (result == 0)
        result = wait_and_serve(&loop, &error);
    launcher_send_failure(&error);
    finish(sandbox);
}
