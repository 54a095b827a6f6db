#include "spawner/reaper.h"

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "engine/spawn_protocol.h"

struct reaper {
    int socket;
    int terminal;  /* -1 for none */
    pid_t command; /* 0 once it has ended */
};

static void tell_status(int socket, int status)
{
    (void)message_try_send(socket, REAPER_STATUS, &status, sizeof(status));
}

static void tell_failure(int socket, const struct error *error)
{
    (void)message_try_send(socket, REAPER_FAILURE, error->text, strlen(error->text) + 1);
}

void reaper_refuse(int socket, const struct error *error)
{
    tell_failure(socket, error);
    tell_status(socket, W_EXITCODE(EXIT_REFUSED, 0));
}

/* Gives the status to exit with. */
static int become_command(struct reaper *reaper, const struct spawner_start *start, int *fds,
                          struct error *error)
{
    struct inherited_fds inherited = {.count = (size_t)start->count};
    memcpy(inherited.items, start->numbers, sizeof(inherited.items));
    struct spawn_request request = {.fds = &inherited};
    sigset_t mask;
    /* In a group of its own, as a shell's job is, or the kernel would ignore Ctrl-Z. */
    if ((errno = -spawn_read_request(fds[SPAWNER_REQUEST], &mask, &request)) || setpgid(0, 0) < 0 ||
        (reaper->terminal >= 0 && start->is_in_foreground &&
         tcsetpgrp(reaper->terminal, getpid()) < 0) ||
        spawn_install_fds(&inherited, &fds[SPAWNER_FIRST_INHERITED], &reaper->socket) < 0) {
        error_format_errno(error, "cannot prepare the command's process");
        return EXIT_REFUSED;
    }
    (void)umask(start->umask);
    for (int number = 1; number < NSIG - 1; number++)
        if (start->ignored_signals >> number & 1)
            (void)signal(number, SIG_IGN);
    return spawn_exec(&request, error);
}

static int start_command(struct reaper *reaper, struct message *message, struct error *error)
{
    struct spawner_start start;
    struct cursor body = fields_open(&message->body);
    field_bytes(&body, &start, sizeof(start));
    if (body.overrun || start.count > MAX_INHERITED_FDS || start.terminal >= start.count ||
        message->fd_count != SPAWNER_FIRST_INHERITED + (size_t)start.count)
        return error_set(error, EPROTO, "a descriptor of the command was refused by the sandbox");
    if (start.terminal >= 0)
        reaper->terminal = message->fds[SPAWNER_FIRST_INHERITED + start.terminal];
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || setsid() < 0 ||
        (reaper->terminal >= 0 && ioctl(reaper->terminal, TIOCSCTTY, 0) < 0) ||
        (reaper->command = fork()) < 0)
        return error_errno(error, "cannot start the command's process");
    if (reaper->command == 0) {
        int status = become_command(reaper, &start, message->fds, error);
        tell_failure(reaper->socket, error);
        _exit(status);
    }
    /* From both sides, so that the group exists before a signal is sent to it. */
    (void)setpgid(reaper->command, 0);
    if (start.terminal >= 0)
        (void)take_fd(&message->fds[SPAWNER_FIRST_INHERITED + start.terminal]);
    return 0;
}

/* False once no descendant is left. */
static bool reap(struct reaper *reaper)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0) {
        if (pid != reaper->command)
            continue;
        tell_status(reaper->socket, status);
        if (!WIFSTOPPED(status)) {
            reaper->command = 0;
            close_fd(&reaper->terminal);
        }
    }
    return pid == 0;
}

/* False once the launcher is gone. */
static bool pass_signal(const struct reaper *reaper)
{
    char bytes[64];
    ssize_t length = read(reaper->socket, bytes, sizeof(bytes));
    struct cursor packet = {.at = (uint8_t *)bytes, .left = length < 0 ? 0 : (size_t)length};
    struct cursor body;
    uint16_t type;
    if (message_next(&packet, &type, &body) < 0 || type != REAPER_SIGNAL)
        return false;
    struct reaper_signal signal;
    field_bytes(&body, &signal, sizeof(signal));
    if (!reaper->command)
        return true;
    if (signal.gives_terminal && tcgetpgrp(reaper->terminal) == getpid())
        (void)tcsetpgrp(reaper->terminal, reaper->command);
    if (!signal.to_group || killpg(reaper->command, signal.number) < 0)
        (void)kill(reaper->command, signal.number);
    return true;
}

void reaper_run(struct message *start, int signals)
{
    struct reaper reaper = {.socket = take_fd(&start->fds[SPAWNER_REAPER_SOCKET]), .terminal = -1};
    pid_t self = getpid();
    (void)prctl(PR_SET_NAME, "bpfsbx-reaper");
    (void)message_try_send(reaper.socket, REAPER_READY, &self, sizeof(self));
    struct error error;
    if (start_command(&reaper, start, &error) < 0) {
        reaper_refuse(reaper.socket, &error);
        _exit(0);
    }
    message_free(start);
    struct pollfd waits[] = {{.fd = reaper.socket, .events = POLLIN},
                             {.fd = signals, .events = POLLIN}};
    while (TEMP_FAILURE_RETRY(poll(waits, ARRAY_SIZE(waits), -1)) > 0) {
        struct signalfd_siginfo signal;
        if (waits[1].revents && read(signals, &signal, sizeof(signal)) > 0 && !reap(&reaper))
            _exit(0);
        if (waits[0].revents && !pass_signal(&reaper))
            break;
    }
    _exit(EXIT_REFUSED);
}
