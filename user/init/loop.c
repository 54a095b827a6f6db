#include "init/loop.h"

#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "init/broker.h"
#include "init/commands.h"
#include "init/launcher.h"

struct loop {
    struct init *sandbox;
    struct patrol *patrol;
    command_list commands;
    int signals; /* a signalfd for SIGCHLD, and for the SIGIO of a watched directory */
};

static _Noreturn void finish(struct loop *loop)
{
    struct error error;
    (void)kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR)
        continue;
    VECTOR_FOR_EACH (command, &loop->commands)
        streams_pass_back_offsets(&command->inputs);
    loop->sandbox->shared->is_sweep_owed = launcher_sweep(loop->sandbox, &error) < 0;
    /* The launcher gives this status to any command that was still running. */
    _exit(128 + SIGKILL);
}

static void handle_signals(struct loop *loop)
{
    struct signalfd_siginfo pending[2];
    ssize_t length = read(loop->signals, pending, sizeof(pending));
    for (ssize_t i = 0; i < length / (ssize_t)sizeof(*pending); i++) {
        if (pending[i].ssi_signo == SIGIO)
            patrol_hasten(loop->patrol);
        else
            commands_reap(&loop->commands);
    }
}

static int serve_launcher(struct loop *loop, struct error *error)
{
    AUTO(message_free) struct message message = {0};
    int result = message_receive(INIT_SOCKET, &message);
    if (result == -ECONNRESET)
        finish(loop);
    if (result == 0 && !commands_serve(loop->sandbox, &loop->commands, &message))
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
        FIRST_COMMAND
    };
    bool has_room = commands_report(&loop->commands);
    size_t count = FIRST_COMMAND + loop->commands.count;
    AUTO_FREE struct pollfd *waits = xcalloc(count, sizeof(*waits));
    waits[SIGNALS] = (struct pollfd){.fd = loop->signals, .events = POLLIN};
    waits[LAUNCHER] =
        (struct pollfd){.fd = INIT_SOCKET, .events = has_room ? POLLIN : POLLIN | POLLOUT};
    struct pollfd *wait = &waits[FIRST_COMMAND];
    VECTOR_FOR_EACH (command, &loop->commands)
        *wait++ =
            (struct pollfd){.fd = command->handshake < 0 ? command->listener : command->handshake,
                            .events = POLLIN};
    if (poll(waits, count, patrol_wait_ms(loop->patrol)) < 0 && errno != EINTR)
        return error_errno(error, "cannot watch the sandbox");

    wait = &waits[FIRST_COMMAND];
    VECTOR_FOR_EACH (command, &loop->commands) {
        int events = wait++->revents;
        if (events && command->handshake >= 0)
            commands_take_listener(loop->sandbox, command);
        else if (events & POLLIN)
            broker_serve(loop->sandbox, &command->listener);
        else if (events)
            close_fd(&command->listener);
    }
    int result = waits[LAUNCHER].revents & ~POLLOUT ? serve_launcher(loop, error) : 0;
    if (waits[SIGNALS].revents)
        handle_signals(loop);
    return result;
}

void loop_run(struct init *sandbox, struct patrol *patrol)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGIO);
    struct loop loop = {.sandbox = sandbox,
                        .patrol = patrol,
                        .signals = signalfd(-1, &wanted, SFD_NONBLOCK | SFD_CLOEXEC)};
    struct error error;
    int result = loop.signals < 0 ? error_errno(&error, "init cannot watch for signals") : 0;
    patrol_start(patrol);
    sandbox->shared->is_sweep_owed = true;
    while (result == 0 && (result = patrol_make_round(patrol, &error)) == 0)
        result = wait_and_serve(&loop, &error);
    launcher_send_failure(&error);
    finish(&loop);
}
