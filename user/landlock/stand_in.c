#include "landlock/stand_in.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/error.h"

enum {
    SIGNAL_STATUS = 128
};

/* Any more news of the command wakes us: it has been continued, or has ended. */
static void stop_like_command(int link, int number)
{
    struct pollfd news = {.fd = link, .events = POLLIN};
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    (void)signal(number, SIG_DFL);
    (void)fcntl(link, F_SETOWN, getpid());
    (void)fcntl(link, F_SETSIG, SIGCONT);
    (void)fcntl(link, F_SETFL, O_ASYNC);
    if (poll(&news, 1, 0) == 0) {
        (void)kill(getpid(), number);
        sigprocmask(SIG_UNBLOCK, &only, NULL);
        sigprocmask(SIG_BLOCK, &only, NULL);
    }
    (void)fcntl(link, F_SETFL, 0);
}

/* The terminal's signals reach the command by themselves. */
static void forward_signals(int signals, int link)
{
    struct signalfd_siginfo signal;
    while (read(signals, &signal, sizeof(signal)) == sizeof(signal)) {
        int number = (int)signal.ssi_signo;
        if (signal.ssi_code <= SI_USER && signal.ssi_pid != (uint32_t)getpid())
            (void)send(link, &number, sizeof(number), MSG_NOSIGNAL | MSG_DONTWAIT);
    }
}

/* Gives whether the warden told how the command ended. */
static bool follow_command(int link, int *status)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    AUTO_CLOSE int signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    while (signals >= 0) {
        struct pollfd waits[] = {{.fd = signals, .events = POLLIN}, {.fd = link, .events = POLLIN}};
        (void)poll(waits, ARRAY_SIZE(waits), -1);
        if (waits[0].revents)
            forward_signals(signals, link);
        if (!waits[1].revents)
            continue;
        ssize_t length = recv(link, status, sizeof(*status), 0);
        /* A reset only says that the warden left a signal unread. Its last word follows. */
        if (length < 0 && errno == ECONNRESET)
            continue;
        if (length != sizeof(*status))
            break;
        if (WIFEXITED(*status) || WIFSIGNALED(*status))
            return true;
        if (WIFSTOPPED(*status))
            stop_like_command(link, WSTOPSIG(*status));
    }
    return false;
}

void stand_in_run(pid_t warden, int link)
{
    (void)close_range(0, (unsigned)link - 1, 0);
    (void)close_range((unsigned)link + 1, ~0U, 0);
    int status;
    int of_warden = W_EXITCODE(EXIT_REFUSED, 0);
    bool is_known = follow_command(link, &status);
    close_fd(&link);
    (void)waitpid(warden, &of_warden, 0);
    status = is_known ? status : of_warden;
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_STATUS + WTERMSIG(status));
}
