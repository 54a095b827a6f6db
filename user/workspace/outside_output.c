#include "workspace/outside_output.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

static void forget(struct outside_output *run)
{
    close_fd(&run->ready);
    close_fd(&run->pidfd);
    close_fd(&run->timer);
    close_fd(&run->pipe);
    buffer_free(&run->text);
    *run = (struct outside_output){0};
}

void outside_output_cancel(struct outside_output *run)
{
    if (!run->pid)
        return;
    outside_program_kill(run->pid);
    forget(run);
}

static bool watch(const struct outside_output *run, int fd)
{
    return fd >= 0 &&
           epoll_ctl(run->ready, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) == 0;
}

int outside_output_start(const struct outside_program *program, const struct account *user,
                         const string_list *arguments, struct outside_output *out,
                         struct error *error)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    int ends[2];
    if (nothing < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, "%s: cannot start it", program->label);
    AUTO_CLOSE int reading = ends[0];
    AUTO_CLOSE int writing = ends[1];
    AUTO_FREE char **words = xcalloc(arguments->count + 1, sizeof(*words));
    memcpy(words, arguments->items, arguments->count * sizeof(*words));
    int errors = program->answers_on_stderr ? writing : nothing;
    pid_t pid = outside_program_start(program, user, words, (int[]){nothing, writing, errors});
    if (pid < 0)
        return error_errno(error, "%s: cannot start it", program->label);
    *out = (struct outside_output){.pid = pid,
                                   .ready = epoll_create1(EPOLL_CLOEXEC),
                                   .pidfd = (int)syscall(SYS_pidfd_open, pid, 0),
                                   .timer =
                                       timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
                                   .pipe = take_fd(&reading)};
    struct itimerspec limit = {.it_value.tv_sec = OUTSIDE_LIMIT_SECONDS};
    if (watch(out, out->pidfd) && watch(out, out->timer) && watch(out, out->pipe) &&
        fcntl(out->pipe, F_SETFL, O_NONBLOCK) == 0 &&
        timerfd_settime(out->timer, 0, &limit, NULL) == 0)
        return 0;
    int result = error_errno(error, "%s: cannot watch it", program->label);
    outside_output_cancel(out);
    return result;
}

static void read_pipe(struct outside_output *run)
{
    char bytes[4096];
    ssize_t length = 1;
    while (run->pipe >= 0 && run->text.length <= OUTSIDE_MAX_BYTES &&
           (length = read(run->pipe, bytes, sizeof(bytes))) > 0)
        buffer_add(&run->text, bytes, (size_t)length);
    explicit_bzero(bytes, sizeof(bytes));
    if (!length) {
        (void)epoll_ctl(run->ready, EPOLL_CTL_DEL, run->pipe, NULL);
        close_fd(&run->pipe);
    }
}

static int describe_failure(const struct outside_program *program, int status, struct error *error)
{
    AUTO_BUFFER struct buffer without = {0};
    VECTOR_FOR_EACH (name, &program->withheld)
        buffer_printf(
            &without, "%s%s",
            without.length ? ", " : ". It got no variable that names a writable place: ", *name);
    return error_set(error, ECHILD, "%s %s %d; run it yourself to see what it says%s",
                     program->label, WIFEXITED(status) ? "exited with" : "was ended by signal",
                     WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
                     buffer_text(&without));
}

/* The process's end counts, not the pipe's, which an agent that it leaves behind may keep open. */
int outside_output_collect(const struct outside_program *program, struct outside_output *run,
                           struct buffer *text, struct error *error)
{
    int status = W_EXITCODE(EXIT_CANNOT_RUN, 0);
    bool has_ended = waitpid(run->pid, &status, WNOHANG) != 0;
    read_pipe(run);
    uint64_t expirations = 0;
    int result = 0;
    if (run->text.length > OUTSIDE_MAX_BYTES)
        result = error_set(error, EFBIG, "%s printed more than 16 KiB", program->label);
    else if (has_ended && status)
        result = describe_failure(program, status, error);
    else if (!has_ended && read(run->timer, &expirations, sizeof(expirations)) < 0)
        return -EAGAIN;
    else if (!has_ended)
        result = error_set(error, ETIMEDOUT,
                           "%s did not end within %d seconds; it has no terminal to ask at",
                           program->label, OUTSIDE_LIMIT_SECONDS);
    buffer_add(text, buffer_text(&run->text), run->text.length);
    (has_ended ? forget : outside_output_cancel)(run);
    return result;
}

/* Readable while a blocked SIGINT or SIGTERM is pending, unless the caller had it ignored. */
static int watch_interrupts(void)
{
    static const int numbers[] = {SIGINT, SIGTERM};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals, numbers[i]);
    }
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

int outside_output_read(const struct outside_program *program, const struct account *user,
                        const string_list *arguments, struct buffer *text, struct error *error)
{
    /* The caller may have SIGCHLD ignored, with which the kernel discards the status. */
    struct sigaction callers;
    (void)sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &callers);
    AUTO_CLOSE int interrupts = watch_interrupts();
    struct outside_output run = {0};
    int result = outside_output_start(program, user, arguments, &run, error);
    while (run.pid) {
        struct pollfd waits[] = {{.fd = run.ready, .events = POLLIN},
                                 {.fd = interrupts, .events = POLLIN}};
        (void)poll(waits, ARRAY_SIZE(waits), -1);
        if (waits[1].revents) {
            outside_output_cancel(&run);
            result = error_set(error, EINTR, "%s was interrupted", program->label);
        } else {
            result = outside_output_collect(program, &run, text, error);
        }
    }
    (void)sigaction(SIGCHLD, &callers, NULL);
    return result;
}
