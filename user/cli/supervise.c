#include "cli/supervise.h"

#include <fcntl.h>
#include <signal.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/exit_status.h"
#include "cli/kept_fds.h"

enum {
    WAKE_AGAIN_MS = 100
};

struct supervisor {
    struct sandbox *sandbox;
    int command;
    uint64_t deadline_ms; /* on the monotonic clock; 0 for none */
    bool has_timed_out;
    bool was_asked_to_stop;
};

static struct timespec timespec_of(uint64_t ms)
{
    return (struct timespec){(time_t)(ms / 1000), (long)(ms % 1000) * 1000000};
}

/* A stopped launcher could end nothing, so the kernel continues it from the deadline on. */
static int wake_at(uint64_t deadline_ms, struct error *error)
{
    timer_t alarm;
    struct sigevent wake = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    struct itimerspec when = {.it_value = timespec_of(deadline_ms),
                              .it_interval = timespec_of(WAKE_AGAIN_MS)};
    if (timer_create(CLOCK_MONOTONIC, &wake, &alarm) < 0 ||
        timer_settime(alarm, TIMER_ABSTIME, &when, NULL) < 0)
        return error_errno(error, "cannot set a timer for the time limit");
    return 0;
}

static void signal_command(const struct supervisor *supervisor, int number)
{
    sandbox_signal(supervisor->sandbox, supervisor->command, number);
}

static bool has_terminal(void)
{
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return terminal >= 0;
}

/* The shell watches the launcher, not the command, so the launcher stops when the command does. */
static void stop_like_command(struct supervisor *supervisor, int number)
{
    if (!supervisor->was_asked_to_stop && !has_terminal())
        return;
    supervisor->was_asked_to_stop = false;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    (void)raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
    signal_command(supervisor, SIGCONT);
}

static bool should_forward(const struct signalfd_siginfo *signal)
{
    /* The terminal sends a hang-up to the session's leader alone, and the rest to both processes.
     */
    if (signal->ssi_code == SI_KERNEL)
        return signal->ssi_signo == SIGHUP && getsid(0) == getpid();
    /* The launcher's own SIGPIPE, from a closed log, is marked as sent by the launcher. */
    return signal->ssi_code <= SI_USER && signal->ssi_code != SI_TIMER &&
           signal->ssi_pid != (uint32_t)getpid();
}

/* Gives whether the command has had all the time that it gets. */
static bool enforce_deadline(struct supervisor *supervisor)
{
    if (!supervisor->deadline_ms || clock_now_ms() < supervisor->deadline_ms)
        return false;
    if (supervisor->has_timed_out)
        return true;
    supervisor->has_timed_out = true;
    supervisor->deadline_ms = clock_now_ms() + SANDBOX_GRACE_MS;
    signal_command(supervisor, SIGTERM);
    signal_command(supervisor, SIGCONT);
    return false;
}

static struct exit_event await_end(struct supervisor *supervisor, struct error *error)
{
    const int killed = exit_status_of(W_EXITCODE(0, SIGKILL));
    while (!enforce_deadline(supervisor)) {
        int timeout_ms = supervisor->deadline_ms ? clock_until(supervisor->deadline_ms) : -1;
        struct sandbox_event event = sandbox_next_event(supervisor->sandbox, timeout_ms, error);
        switch (event.kind) {
        case SANDBOX_NOTHING:
            break;
        case SANDBOX_SIGNAL:
            supervisor->was_asked_to_stop |= event.signal.ssi_signo == SIGTSTP;
            if (should_forward(&event.signal))
                signal_command(supervisor, (int)event.signal.ssi_signo);
            break;
        case SANDBOX_COMMAND:
            if (!WIFSTOPPED(event.wait_status))
                return (struct exit_event){
                    .status = exit_status_of(event.wait_status),
                    .reason = WIFSIGNALED(event.wait_status) ? REASON_SIGNAL : REASON_EXITED};
            stop_like_command(supervisor, WSTOPSIG(event.wait_status));
            break;
        case SANDBOX_KILL:
            return (struct exit_event){.status = killed, .reason = REASON_KILLED};
        case SANDBOX_FAULT:
            signal_command(supervisor, SIGKILL);
            return (struct exit_event){killed, REASON_ERROR, error->text};
        }
    }
    return (struct exit_event){.status = killed, .reason = REASON_TIMEOUT};
}

struct exit_event supervise(struct sandbox *sandbox, char *const *arguments,
                            struct inherited_fds *fds, uint64_t timeout_ms, struct error *error)
{
    struct supervisor supervisor = {.sandbox = sandbox,
                                    .deadline_ms = timeout_ms ? clock_now_ms() + timeout_ms : 0};
    int status = EXIT_REFUSED;
    if ((timeout_ms && wake_at(supervisor.deadline_ms, error) < 0) ||
        (supervisor.command = sandbox_spawn(sandbox, arguments, fds, &status, error)) < 0)
        return (struct exit_event){status, REASON_ERROR, error->text};
    kept_fds_release(fds);
    struct exit_event end = await_end(&supervisor, error);
    return supervisor.has_timed_out
               ? (struct exit_event){.status = EXIT_TIMED_OUT, .reason = REASON_TIMEOUT}
               : end;
}
