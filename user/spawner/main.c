/*
 * bpfsbx-spawner, the first command of a sandbox that stays. It forks each later command, which is
 * therefore confined from birth, and shares one Landlock domain with the others. It is an ordinary
 * task: one that takes it over gains nothing that the sandbox does not already have.
 */
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/lineage.h"
#include "spawner/reaper.h"

static pid_list reapers;

static pid_t *find_reaper(pid_t pid)
{
    VECTOR_FOR_EACH (reaper, &reapers)
        if (*reaper == pid)
            return reaper;
    return NULL;
}

static bool is_orphan(pid_t child, bool has_ended)
{
    (void)has_ended;
    return !find_reaper(child);
}

static void reap(void)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
        pid_t *reaper = find_reaper(pid);
        if (!reaper)
            continue;
        if (WIFSTOPPED(status)) {
            (void)kill(pid, SIGCONT);
            continue;
        }
        *reaper = reapers.items[--reapers.count];
        /* A command must not escape its time limit by killing its reaper. */
        if (status)
            lineage_kill(is_orphan);
    }
}

/* False once the launcher is gone. */
static bool serve(int launcher, int signals)
{
    AUTO(message_free) struct message message = {0};
    if (message_receive(launcher, &message) < 0 || message.type != SPAWNER_START ||
        message.fd_count < SPAWNER_FIRST_INHERITED)
        return false;
    pid_t pid = fork();
    if (pid == 0) {
        close(launcher);
        reaper_run(&message, signals);
    }
    struct error error;
    if (pid > 0)
        *VECTOR_PUSH(&reapers) = pid;
    else if (error_errno(&error, "cannot start the command's process"))
        reaper_refuse(message.fds[SPAWNER_REAPER_SOCKET], &error);
    return true;
}

int main(int argc, char **argv)
{
    int launcher = argc == 2 ? (int)strtol(argv[1], NULL, 10) : -1;
    if (socket_peer(launcher).uid == (uid_t)-1) {
        report(SPAWNER_PROGRAM " is for 'bpfsbx start' to run");
        return EXIT_REFUSED;
    }
    /* Commands get default handlers, and `kill -TERM -1` in one does not end the sandbox. */
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    struct pollfd waits[] = {
        {.fd = launcher, .events = POLLIN},
        {.fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), .events = POLLIN}};
    if (waits[1].fd < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return EXIT_REFUSED;
    while (TEMP_FAILURE_RETRY(poll(waits, ARRAY_SIZE(waits), -1)) > 0) {
        struct signalfd_siginfo signal;
        if (waits[0].revents && !serve(launcher, waits[1].fd))
            break;
        if (waits[1].revents && read(waits[1].fd, &signal, sizeof(signal)) > 0)
            reap();
    }
    return EXIT_REFUSED;
}
