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

struct init {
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

static void close_others(const struct init *init)
{
    const struct landlock *sandbox = init->sandbox;
    VECTOR(int) kept = {0};
    const int singles[] = {init->link, init->handshake, sandbox->store, sandbox->notes[1]};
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

__attribute__((noreturn)) static void finish(const struct init *init, int status)
{
    struct error error;
    /* A command that is still root survives the kill, and would wait for the handshake for ever. */
    if (init->handshake >= 0)
        (void)close(init->handshake);
    (void)kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR)
        continue;
    init->sandbox->shared->command_status = status;
    streams_pass_back_offsets(init->sandbox);
    init->sandbox->shared->is_sweep_owed = aside_sweep(init->sandbox, &error) < 0;
    _exit(exit_status_of(status));
}

__attribute__((noreturn)) static void give_up(const struct init *init, const struct error *error)
{
    notes_send_failure(init->sandbox, error);
    finish(init, W_EXITCODE(0, SIGKILL));
}

static void reap(struct init *init)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL)) > 0;) {
        if (pid != init->command)
            continue;
        if (WIFEXITED(status) || WIFSIGNALED(status))
            finish(init, status);
        struct command_news news = {status, init->continues_passed_on};
        (void)send(init->link, &news, sizeof(news), MSG_NOSIGNAL | MSG_DONTWAIT);
    }
}

static void handle_signals(struct init *init, int signals)
{
    struct signalfd_siginfo pending[2];
    ssize_t length = read(signals, pending, sizeof(pending));
    for (ssize_t i = 0; i < length / (ssize_t)sizeof(*pending); i++) {
        if (pending[i].ssi_signo == SIGIO)
            patrol_hasten(&init->patrol);
        else
            reap(init);
    }
}

static void forward_signal(struct init *init)
{
    int number;
    if (recv(init->link, &number, sizeof(number), 0) != sizeof(number))
        finish(init, W_EXITCODE(0, SIGKILL));
    (void)kill(init->command, number);
    init->continues_passed_on += number == SIGCONT;
}

/* The filter may hold sendmsg back for us, so the listener cannot come in a message. */
static void take_listener(struct init *init)
{
    int number;
    if (read(init->handshake, &number, sizeof(number)) == sizeof(number)) {
        AUTO_CLOSE int command = pidfd_open(init->command, 0);
        init->listener = command < 0 ? -1 : pidfd_getfd(command, number, 0);
        int code = init->listener < 0 ? errno : 0;
        /* Under a limit on tasks, our thread takes its place before the command can. */
        if (!code && init->sandbox->options.policy->limits.pids &&
            broker_start(init->sandbox, init->listener))
            init->listener = -1;
        (void)send(init->handshake, &code, sizeof(code), MSG_NOSIGNAL);
    }
    close_fd(&init->handshake);
}

__attribute__((noreturn)) static void keep_watch(struct init *init)
{
    struct error error;
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGIO);
    close_others(init);
    int signals = signalfd(-1, &wanted, SFD_NONBLOCK | SFD_CLOEXEC);
    /* Had the launcher died before this, the link's end would tell. */
    if (signals < 0 || capabilities_reduce(init->sandbox->options.user) < 0 ||
        prctl(PR_SET_PDEATHSIG, SIGKILL) < 0) {
        error_format_errno(&error, "cannot set up the sandbox's first process");
        give_up(init, &error);
    }
    patrol_start(&init->patrol);
    init->sandbox->shared->is_sweep_owed = true;
    while (patrol_make_round(&init->patrol, &error) == 0) {
        struct pollfd waits[] = {{.fd = signals, .events = POLLIN},
                                 {.fd = init->link, .events = POLLIN},
                                 {.fd = init->handshake, .events = POLLIN},
                                 {.fd = init->listener, .events = POLLIN}};
        if (poll(waits, ARRAY_SIZE(waits), patrol_wait_ms(&init->patrol)) < 0 && errno != EINTR) {
            error_format_errno(&error, "cannot watch the sandbox");
            break;
        }
        if (waits[1].revents)
            forward_signal(init);
        if (waits[0].revents)
            handle_signals(init, signals);
        if (waits[2].revents)
            take_listener(init);
        if (waits[3].revents &&
            (!(waits[3].revents & POLLIN) || broker_serve(init->sandbox, init->listener)))
            init->listener = -1;
    }
    give_up(init, &error);
}

static int build(struct init *init, struct error *error)
{
    struct landlock *sandbox = init->sandbox;
    if (unshare(CLONE_NEWNS | CLONE_NEWIPC) < 0 ||
        capabilities_keep_as_user(sandbox->options.user) < 0)
        return error_errno(error, "cannot make the sandbox's namespaces");
    AUTO_FREE char *current = getcwd(NULL, 0);
    if (!current)
        return error_errno(error, "cannot find the current directory");
    mode_t mask = umask(0);
    int result = view_build(sandbox, current, error);
    (void)umask(mask);
    if (result == 0)
        result = guards_apply(sandbox, &init->patrol.guards, error);
    if (result == 0 && chdir(current) < 0)
        return error_errno(error, "cannot enter %s in the sandbox", current);
    return result;
}

int init_start(struct landlock *sandbox, struct error *error)
{
    struct init init = {.sandbox = sandbox, .link = sandbox->link[1], .listener = -1};
    struct rlimit files;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    /* Each write grant and each watched directory takes a descriptor. */
    (void)getrlimit(RLIMIT_NOFILE, &files);
    (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    struct rlimit dumps;
    sandbox->holds_dumps = getrlimit(RLIMIT_CORE, &dumps) == 0 && dumps.rlim_cur == 1;
    int result = build(&init, error);
    if (result < 0)
        return result;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ||
        (init.command = fork()) < 0)
        return error_errno(error, "cannot start the command's process");
    init.handshake = ends[0];
    if (init.command > 0)
        keep_watch(&init);
    close_fd(&init.handshake);
    sandbox->handshake = ends[1];
    sandbox->file_limit = files;
    return 0;
}

int init_await(const struct landlock *sandbox, int listener, struct error *error)
{
    int code = ECHILD;
    if (write(sandbox->handshake, &listener, sizeof(listener)) > 0)
        (void)TEMP_FAILURE_RETRY(read(sandbox->handshake, &code, sizeof(code)));
    (void)setrlimit(RLIMIT_NOFILE, &sandbox->file_limit);
    errno = code;
    return code ? error_errno(error, "cannot supervise the command's system calls") : 0;
}
