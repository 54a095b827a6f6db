#include "cli/enter.h"

#include <fcntl.h>
#include <string.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/exit_status.h"
#include "cli/enter_log.h"
#include "cli/enter_request.h"
#include "cli/kept_fds.h"
#include "cli/running.h"
#include "cli/terminal.h"

struct client {
    int socket;
    int signals;
    struct terminal terminal;
    struct enter_log log;
    bool wants_terminal; /* the command is its terminal's foreground job, or has asked to be */
    bool was_asked_to_stop;
    struct message message; /* the last, which may hold the end's error */
};

static void client_free(struct client *client)
{
    close_fd(&client->socket);
    close_fd(&client->signals);
    message_free(&client->message);
}

static void signal_command(const struct client *client, struct reaper_signal signal)
{
    (void)message_try_send(client->socket, ENTER_SIGNAL, &signal, sizeof(signal));
}

/* The shell watches this process, not the command, so it stops when the command does. */
static void stop_like_command(struct client *client, int number)
{
    struct terminal *terminal = &client->terminal;
    bool is_for_terminal = terminal->master >= 0 && (number == SIGTTIN || number == SIGTTOU);
    client->wants_terminal |= is_for_terminal;
    if (!is_for_terminal || !terminal_take(terminal)) {
        if (!client->was_asked_to_stop && terminal->master < 0)
            return;
        /* A raw terminal has not sent the key's signal to the rest of the caller's job. */
        bool stops_group =
            terminal->has_sent_suspend && number == SIGTSTP && !client->was_asked_to_stop;
        terminal->has_sent_suspend = false;
        terminal_give_back(terminal);
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, number);
        (void)kill(stops_group ? 0 : getpid(), number);
        sigprocmask(SIG_UNBLOCK, &only, NULL);
        sigprocmask(SIG_BLOCK, &only, NULL);
        /* Passed on later as a second one, this SIGCONT could undo the next Ctrl-Z. */
        sigemptyset(&only);
        sigaddset(&only, SIGCONT);
        (void)sigtimedwait(&only, NULL, &(struct timespec){0});
    }
    client->was_asked_to_stop = false;
    bool has_terminal = client->wants_terminal && terminal_take(terminal);
    signal_command(client, (struct reaper_signal){SIGCONT, true, has_terminal});
}

static void handle_signal(struct client *client)
{
    struct signalfd_siginfo signal;
    if (read(client->signals, &signal, sizeof(signal)) != sizeof(signal))
        return;
    int number = (int)signal.ssi_signo;
    if (number == SIGWINCH)
        terminal_copy_size(&client->terminal);
    if (number == SIGCONT && client->wants_terminal)
        (void)terminal_take(&client->terminal);
    client->was_asked_to_stop |= number == SIGTSTP;
    /* This process's own SIGPIPE, from a closed log, is marked as sent by it. */
    if (number == SIGCHLD || signal.ssi_pid == (uint32_t)getpid() ||
        (number == SIGWINCH && client->terminal.is_raw))
        return;
    /* The real terminal would have signalled all that the command has started. */
    signal_command(client,
                   (struct reaper_signal){number, .to_group = signal.ssi_code == SI_KERNEL});
}

/* Gives whether the command has ended. */
static bool handle_message(struct client *client, struct exit_event *end)
{
    if (message_receive(client->socket, &client->message) < 0)
        return true;
    struct cursor body = fields_open(&client->message.body);
    struct exit_event told;
    if (client->message.type == ENTER_ENDED) {
        if (enter_read_end(&body, &told))
            *end = told;
        return true;
    }
    if (client->message.type != ENTER_STOPPED) {
        enter_log_take(&client->log, &client->message);
        return false;
    }
    /* A task chooses the number, and must not have this process send itself any other. */
    int number = (int)field_number(&body);
    if (number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
        stop_like_command(client, number);
    return false;
}

static struct exit_event await_end(struct client *client)
{
    enum {
        SOCKET = TERMINAL_WAITS,
        SIGNALS,
        WAIT_COUNT
    };
    struct exit_event end = {exit_status_of(W_EXITCODE(0, SIGKILL)), REASON_ERROR,
                             "the sandbox's launcher went away, so the command is ended"};
    for (;;) {
        struct pollfd waits[WAIT_COUNT] = {
            [SOCKET] = {client->socket, POLLIN, 0}, [SIGNALS] = {client->signals, POLLIN, 0}};
        terminal_set_waits(&client->terminal, waits);
        (void)poll(waits, WAIT_COUNT, logger_flush(client->log.logger));
        terminal_serve(&client->terminal, waits);
        if (waits[SIGNALS].revents)
            handle_signal(client);
        if (waits[SOCKET].revents && handle_message(client, &end))
            return end;
    }
}

static int watch_signals(struct client *client, sigset_t *callers, struct error *error)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, callers);
    client->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return client->signals < 0 ? error_errno(error, "cannot watch for signals") : 0;
}

static int send_command(struct client *client, struct enter_request *request, uid_t user,
                        struct error *error)
{
    struct spawner_start *start = &request->command.start;
    struct terminal *terminal = &client->terminal;
    int fds[MAX_INHERITED_FDS + 1];
    memcpy(fds, request->fds.items, sizeof(request->fds.items));
    int result = watch_signals(client, &request->command.signal_mask, error);
    if (result < 0 || (result = terminal_open(terminal, fds, &start->terminal, error)) < 0)
        return result;
    if (user != geteuid()) {
        kept_fds_share_pipes(&request->fds, user);
        (void)!fchown(terminal->slave, user, (gid_t)-1);
    }
    /* In a pipeline the keys may be for another program, so they are taken only on demand. */
    client->wants_terminal = start->is_in_foreground =
        isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && terminal_take(terminal);
    fds[start->count] = terminal->master;
    AUTO_BUFFER struct buffer body = {0};
    enter_write_command(&body, &request->command);
    result = message_send(client->socket, ENTER_COMMAND, &body, fds,
                          request->fds.count + (terminal->master >= 0));
    kept_fds_release(&request->fds);
    return result < 0 ? error_set(error, -result, "cannot pass the command to the sandbox: %s",
                                  strerror(-result))
                      : 0;
}

static int start(const struct options *options, struct client *client, struct error *error)
{
    AUTO(enter_request_free) struct enter_request request = {0};
    AUTO(message_free) struct message reply = {0};
    AUTO(enter_welcome_free) struct enter_welcome welcome = {0};
    int result = enter_request_make(options, &request, error);
    /* A refused request is logged too. */
    struct error ignored;
    int opened = enter_log_open(&client->log, options, result < 0 ? &ignored : error);
    if (result < 0 || (result = opened) < 0 ||
        (result = client->socket = running_enter(options->in, &reply, error)) < 0)
        return result;
    if (!enter_read_welcome(&reply.body, &welcome))
        return error_set(error, EPROTO, "the sandbox's answer is malformed");
    enter_log_start(&client->log, &welcome, options->operands);
    /* The streams are handed to this user, so only root's launcher may name another. */
    uid_t owner = socket_peer(client->socket).uid;
    return send_command(client, &request, owner == 0 ? welcome.start.uid : owner, error);
}

int enter_run(const struct options *options)
{
    AUTO(client_free)
    struct client client = {.socket = -1,
                            .signals = -1,
                            .terminal = {.master = -1, .slave = -1, .input = -1, .output = -1},
                            .log.fd = -1};
    struct error error;
    struct exit_event end = start(options, &client, &error) < 0
                                ? (struct exit_event){EXIT_REFUSED, REASON_ERROR, error.text}
                                : await_end(&client);
    /* A script that runs this would have got the Ctrl-C too, had the terminal not been raw. */
    bool was_interrupted = client.terminal.has_sent_interrupt && end.reason == REASON_SIGNAL &&
                           end.status == exit_status_of(W_EXITCODE(0, SIGINT));
    terminal_close(&client.terminal);
    if (was_interrupted)
        (void)kill(0, SIGINT);
    return enter_log_close(&client.log, options, end);
}
