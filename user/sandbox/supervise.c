#include "sandbox/supervise.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/exit_status.h"

enum {
    GRACE_MS = 2000, /* from SIGTERM to SIGKILL at a time-out */
    WAKE_AGAIN_MS = 100,
    STILL_RUNNING = -1,
};

struct supervisor {
    pid_t child; /* the command, or what ends as it does */
    struct landlock *landlock;
    uint64_t deadline_ms; /* 0 for none */
    bool has_timed_out;
    bool was_asked_to_stop;
};

static sigset_t handled_signals(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
    sigset_t signals;
    sigfillset(&signals);
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
        sigdelset(&signals, faults[i]);
    return signals;
}

sigset_t supervise_block_signals(void)
{
    sigset_t signals = handled_signals();
    sigset_t before;
    sigprocmask(SIG_BLOCK, &signals, &before);
    return before;
}

static struct timespec timespec_of(uint64_t ms)
{
    return (struct timespec){(time_t)(ms / 1000), (long)(ms % 1000) * 1000000};
}

int supervise_set_deadline(struct launcher *launcher, struct error *error)
{
    uint64_t timeout_ms = launcher->options->policy->limits.timeout_ms;
    if (!timeout_ms)
        return 0;
    launcher->deadline_ms = clock_now_ms() + timeout_ms;
    /* A stopped launcher could end nothing, so the kernel continues it from the deadline on. */
    timer_t alarm;
    struct sigevent wake = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    struct itimerspec when = {.it_value = timespec_of(launcher->deadline_ms),
                              .it_interval = timespec_of(WAKE_AGAIN_MS)};
    if (timer_create(CLOCK_MONOTONIC, &wake, &alarm) < 0 ||
        timer_settime(alarm, TIMER_ABSTIME, &when, NULL) < 0)
        return error_errno(error, "cannot set a timer for the time limit");
    return 0;
}

static void signal_command(const struct supervisor *supervisor, int number)
{
    if (supervisor->landlock)
        landlock_signal(supervisor->landlock, number);
    /* An init that was stopped along with us could pass nothing on. */
    if (!supervisor->landlock || number == SIGCONT)
        (void)kill(supervisor->child, number);
}

static bool has_terminal(void)
{
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return terminal >= 0;
}

/* The shell watches us, not the command, so we stop when it does. */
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

/* Gives its wait status once it has ended. */
static int check_command(struct supervisor *supervisor)
{
    int status;
    int stops = supervisor->landlock ? 0 : WUNTRACED;
    while (waitpid(supervisor->child, &status, WNOHANG | stops) > 0) {
        if (!WIFSTOPPED(status))
            return landlock_wait_status(supervisor->landlock, status);
        stop_like_command(supervisor, WSTOPSIG(status));
    }
    return STILL_RUNNING;
}

static bool should_forward(const struct signalfd_siginfo *signal)
{
    /* A hang-up goes to the session's leader alone; the terminal's other signals reach us both. */
    if (signal->ssi_code == SI_KERNEL)
        return signal->ssi_signo == SIGHUP && getsid(0) == getpid();
    /* Our own SIGPIPE, from a closed log, comes marked as sent by us. */
    return signal->ssi_code <= SI_USER && signal->ssi_code != SI_TIMER &&
           signal->ssi_pid != (uint32_t)getpid() && signal->ssi_signo != SIGCHLD;
}

static int handle_signals(struct supervisor *supervisor, int signals)
{
    struct signalfd_siginfo signal;
    while (read(signals, &signal, sizeof(signal)) == sizeof(signal)) {
        if (signal.ssi_signo == SIGTSTP)
            supervisor->was_asked_to_stop = true;
        if (should_forward(&signal))
            signal_command(supervisor, (int)signal.ssi_signo);
    }
    return check_command(supervisor);
}

/* Gives whether the command has had all the time that it gets. */
static bool enforce_deadline(struct supervisor *supervisor)
{
    if (!supervisor->deadline_ms || clock_now_ms() < supervisor->deadline_ms)
        return false;
    if (supervisor->has_timed_out)
        return true;
    supervisor->has_timed_out = true;
    supervisor->deadline_ms = clock_now_ms() + GRACE_MS;
    signal_command(supervisor, SIGTERM);
    signal_command(supervisor, SIGCONT);
    return false;
}

static int time_to_wait(const struct supervisor *supervisor, int flush_ms, bool is_gathering)
{
    int wait_ms = clock_sooner(flush_ms, is_gathering ? RING_GATHER_MS : -1);
    return clock_sooner(wait_ms,
                        supervisor->deadline_ms ? clock_until(supervisor->deadline_ms) : -1);
}

enum wait {
    SIGNALS,
    HELPER,
    GATEWAY,
    LANDLOCK,
    INIT,
    CONTROL,
    WAIT_COUNT
};

/* Fails if a part that confines the command is gone. */
static int serve_parts(struct launcher *launcher, const struct pollfd *waits, bool *is_gathering,
                       struct error *error)
{
    if (waits[GATEWAY].revents)
        event_sink_drain_gateways(&launcher->sink);
    int result = waits[HELPER].revents ? launcher->helper->methods->drain(launcher->helper) : 0;
    *is_gathering = waits[HELPER].revents && result == 0;
    if (result < 0)
        return error_set(error, -result,
                         "the privileged part of bpfsbx went away, so the command is ended");
    if (waits[LANDLOCK].revents && (result = landlock_service(launcher->landlock, error)) < 0)
        return result;
    if (waits[CONTROL].revents)
        launcher_answer(launcher);
    return 0;
}

/* Leaves the wait status at STILL_RUNNING if the command is to be killed. */
static int watch(struct supervisor *supervisor, struct launcher *launcher, int *status,
                 struct error *error)
{
    sigset_t handled = handled_signals();
    AUTO_CLOSE int signals = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
    int result = signals < 0 ? error_errno(error, "cannot watch the command") : 0;
    bool is_gathering = false;
    while (result == 0 && launcher->killer < 0 && *status == STILL_RUNNING &&
           !enforce_deadline(supervisor)) {
        struct pollfd waits[WAIT_COUNT] = {
            [SIGNALS] = {.fd = signals, .events = POLLIN},
            [HELPER] = {.fd = is_gathering ? -1 : launcher->helper->fd, .events = POLLIN},
            [GATEWAY] = {.fd = event_sink_gateway_fd(&launcher->sink, 0), .events = POLLIN},
            [LANDLOCK] = {.fd = landlock_fd(launcher->landlock), .events = POLLIN},
            [INIT] = {.fd = landlock_status_fd(launcher->landlock), .events = POLLIN},
            [CONTROL] = {.fd = launcher->control, .events = POLLIN},
        };
        (void)poll(waits, WAIT_COUNT,
                   time_to_wait(supervisor, event_sink_flush(&launcher->sink), is_gathering));
        result = serve_parts(launcher, waits, &is_gathering, error);
        /* We may have been stopped since the poll, and a SIGCONT outdates init's news. */
        if (waits[SIGNALS].revents || waits[INIT].revents)
            *status = handle_signals(supervisor, signals);
        int stop;
        if (waits[INIT].revents && landlock_take_stop(launcher->landlock, &stop))
            stop_like_command(supervisor, stop);
    }
    return result;
}

struct exit_event supervise(pid_t command, struct launcher *launcher, struct error *error)
{
    struct supervisor supervisor = {
        .child = command, .landlock = launcher->landlock, .deadline_ms = launcher->deadline_ms};
    int status = STILL_RUNNING;
    int result = watch(&supervisor, launcher, &status, error);
    if (status == STILL_RUNNING) {
        (void)kill(command, SIGKILL);
        status = W_EXITCODE(0, SIGKILL);
    }
    if (supervisor.has_timed_out)
        return (struct exit_event){.status = EXIT_TIMED_OUT, .reason = REASON_TIMEOUT};
    struct exit_event end = {.status = exit_status_of(status)};
    if (result < 0)
        end = (struct exit_event){end.status, REASON_ERROR, error->text};
    else if (WIFSIGNALED(status))
        end.reason = launcher->killer < 0 ? REASON_SIGNAL : REASON_KILLED;
    return end;
}
