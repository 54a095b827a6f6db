#include "init/init.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/exit_status.h"
#include "engine/landlock/notes.h"
#include "engine/landlock/streams.h"
#include "init/aside.h"
#include "init/broker.h"
#include "init/capabilities.h"
#include "init/patrol.h"
#include "init/view.h"

struct warden {
    struct landlock *sandbox;
    struct patrol patrol;
    pid_t command;
    int link; /* to the launcher */
    unsigned continues_passed_on;
    int handshake;
    int listener; /* -1 until the command has its filter, and once threads serve it */
};

static int compare_fds(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static void close_others(const struct warden *warden)
{
    const struct landlock *sandbox = warden->sandbox;
    VECTOR(int) kept = {0};
    const int singles[] = {warden->link, warden->handshake, sandbox->store, sandbox->notes[1]};
    for (size_t i = 0; i < ARRAY_SIZE(singles); i++)
        *VECTOR_PUSH(&kept) = singles[i];
    VECTOR_FOR_EACH (input, &sandbox->reopened_inputs) {
        *VECTOR_PUSH(&kept) = input->callers;
        *VECTOR_PUSH(&kept) = input->commands;
    }
    VECTOR_FOR_EACH (root, &sandbox->write_roots)
        *VECTOR_PUSH(&kept) = root->fd;
    VECTOR_FOR_EACH (temp, &sandbox->host_temps)
        *VECTOR_PUSH(&kept) = temp->fd;
    qsort(kept.items, kept.count, sizeof(int), compare_fds);
    int next = STDIO_COUNT;
    VECTOR_FOR_EACH (fd, &kept) {
        if (*fd > next)
            (void)close_range((unsigned)next, (unsigned)*fd - 1, 0);
        next = *fd < next ? next : *fd + 1;
    }
    (void)close_range((unsigned)next, ~0U, 0);
    free(kept.items);
}

__attribute__((noreturn)) static void finish(const struct warden *warden, int status)
{
    struct error error;
    /* A command that is still root survives the kill, and would wait for the handshake for ever. */
    if (warden->handshake >= 0)
        (void)close(warden->handshake);
    (void)kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR)
        continue;
    warden->sandbox->shared->command_status = status;
    streams_pass_back_offsets(warden->sandbox);
    warden->sandbox->shared->is_sweep_owed = aside_sweep(warden->sandbox, &error) < 0;
    _exit(exit_status_of(status));
}

__attribute__((noreturn)) static void give_up(const struct warden *warden,
                                              const struct error *error)
{
    notes_send_failure(warden->sandbox, error);
    finish(warden, W_EXITCODE(0, SIGKILL));
}

static void reap(struct warden *warden)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL)) > 0;) {
        if (pid != warden->command)
            continue;
        if (WIFEXITED(status) || WIFSIGNALED(status))
            finish(warden, status);
        struct command_news news = {status, warden->continues_passed_on};
        (void)send(warden->link, &news, sizeof(news), MSG_NOSIGNAL | MSG_DONTWAIT);
    }
}

static void handle_signals(struct warden *warden, int signals)
{
    struct signalfd_siginfo pending[2];
    ssize_t length = read(signals, pending, sizeof(pending));
    for (ssize_t i = 0; i < length / (ssize_t)sizeof(*pending); i++) {
        if (pending[i].ssi_signo == SIGIO)
            patrol_hasten(&warden->patrol);
        else
            reap(warden);
    }
}

static void forward_signal(struct warden *warden)
{
    int number;
    if (recv(warden->link, &number, sizeof(number), 0) != sizeof(number))
        finish(warden, W_EXITCODE(0, SIGKILL));
    (void)kill(warden->command, number);
    warden->continues_passed_on += number == SIGCONT;
}

/* The filter may hold sendmsg back for us, so the listener cannot come in a message. */
static void take_listener(struct warden *warden)
{
    int number;
    if (read(warden->handshake, &number, sizeof(number)) == sizeof(number)) {
        AUTO_CLOSE int command = pidfd_open(warden->command, 0);
        warden->listener = command < 0 ? -1 : pidfd_getfd(command, number, 0);
        int code = warden->listener < 0 ? errno : 0;
        /* Under a limit on tasks, our thread takes its place before the command can. */
        if (!code && warden->sandbox->options.policy->limits.pids &&
            calls_start(warden->sandbox, warden->listener))
            warden->listener = -1;
        (void)send(warden->handshake, &code, sizeof(code), MSG_NOSIGNAL);
    }
    close_fd(&warden->handshake);
}

__attribute__((noreturn)) static void keep_watch(struct warden *warden)
{
    struct error error;
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGIO);
    close_others(warden);
    int signals = signalfd(-1, &wanted, SFD_NONBLOCK | SFD_CLOEXEC);
    /* Had the launcher died before this, the link's end would tell. */
    if (signals < 0 || rights_settle(warden->sandbox->options.user) < 0 ||
        prctl(PR_SET_PDEATHSIG, SIGKILL) < 0) {
        error_format_errno(&error, "cannot set up the sandbox's first process");
        give_up(warden, &error);
    }
    patrol_start(&warden->patrol);
    warden->sandbox->shared->is_sweep_owed = true;
    while (patrol_make_round(&warden->patrol, &error) == 0) {
        struct pollfd waits[] = {{.fd = signals, .events = POLLIN},
                                 {.fd = warden->link, .events = POLLIN},
                                 {.fd = warden->handshake, .events = POLLIN},
                                 {.fd = warden->listener, .events = POLLIN}};
        if (poll(waits, ARRAY_SIZE(waits), patrol_wait_ms(&warden->patrol)) < 0 && errno != EINTR) {
            error_format_errno(&error, "cannot watch the sandbox");
            break;
        }
        if (waits[1].revents)
            forward_signal(warden);
        if (waits[0].revents)
            handle_signals(warden, signals);
        if (waits[2].revents)
            take_listener(warden);
        if (waits[3].revents &&
            (!(waits[3].revents & POLLIN) || calls_serve(warden->sandbox, warden->listener)))
            warden->listener = -1;
    }
    give_up(warden, &error);
}

static int build(struct warden *warden, struct error *error)
{
    struct landlock *sandbox = warden->sandbox;
    if (unshare(CLONE_NEWNS | CLONE_NEWIPC) < 0 || rights_borrow(sandbox->options.user) < 0)
        return error_errno(error, "cannot make the sandbox's namespaces");
    AUTO_FREE char *current = getcwd(NULL, 0);
    if (!current)
        return error_errno(error, "cannot find the current directory");
    mode_t mask = umask(0);
    int result = view_build(sandbox, current, error);
    (void)umask(mask);
    if (result == 0)
        result = guards_apply(sandbox, &warden->patrol.guards, error);
    if (result == 0 && chdir(current) < 0)
        return error_errno(error, "cannot enter %s in the sandbox", current);
    return result;
}

int warden_start(struct landlock *sandbox, struct error *error)
{
    struct warden warden = {.sandbox = sandbox, .link = sandbox->link[1], .listener = -1};
    struct rlimit files;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    /* Each write grant and each watched directory takes a descriptor. */
    (void)getrlimit(RLIMIT_NOFILE, &files);
    (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    struct rlimit dumps;
    sandbox->holds_dumps = getrlimit(RLIMIT_CORE, &dumps) == 0 && dumps.rlim_cur == 1;
    int result = build(&warden, error);
    if (result < 0)
        return result;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ||
        (warden.command = fork()) < 0)
        return error_errno(error, "cannot start the command's process");
    warden.handshake = ends[0];
    if (warden.command > 0)
        keep_watch(&warden);
    close_fd(&warden.handshake);
    sandbox->handshake = ends[1];
    sandbox->file_limit = files;
    return 0;
}

int warden_await(const struct landlock *sandbox, int listener, struct error *error)
{
    int code = ECHILD;
    if (write(sandbox->handshake, &listener, sizeof(listener)) > 0)
        (void)TEMP_FAILURE_RETRY(read(sandbox->handshake, &code, sizeof(code)));
    (void)setrlimit(RLIMIT_NOFILE, &sandbox->file_limit);
    errno = code;
    return code ? error_errno(error, "cannot supervise the command's system calls") : 0;
}
