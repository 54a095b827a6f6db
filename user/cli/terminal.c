#include "cli/terminal.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"

enum {
    CHUNK_BYTES = 4096,
    /* More than a terminal holds. A background job could keep it full for ever. */
    LAST_CHUNKS = 64,
};

enum {
    MASTER,
    INPUT
};

static bool is_open_for(int fd, int excluded_mode)
{
    return isatty(fd) && (fcntl(fd, F_GETFL) & O_ACCMODE) != excluded_mode;
}

int terminal_open(struct terminal *out, int streams[STDIO_COUNT], int *first, struct error *error)
{
    *out = (struct terminal){.master = -1, .slave = -1, .input = -1, .output = -1};
    for (int fd = STDIO_COUNT; fd--;) {
        out->input = is_open_for(fd, O_WRONLY) ? fd : out->input;
        if (is_open_for(fd, O_RDONLY) && (fd != STDIN_FILENO || out->output < 0))
            out->output = fd;
    }
    int real = out->output < 0 ? out->input : out->output;
    struct termios modes;
    if (real < 0 || tcgetattr(real, &modes) < 0)
        return 0;
    out->master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    if (out->master < 0 || unlockpt(out->master) < 0 ||
        (out->slave = ioctl(out->master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        tcsetattr(out->slave, TCSANOW, &modes) < 0)
        return error_errno(error, "cannot make a terminal for the command");
    terminal_copy_size(out);
    for (int fd = STDIO_COUNT; fd--;) {
        if (isatty(fd)) {
            streams[fd] = out->slave;
            *first = fd;
        }
    }
    return 0;
}

void terminal_copy_size(const struct terminal *terminal)
{
    struct winsize size;
    if (ioctl(terminal->output < 0 ? terminal->input : terminal->output, TIOCGWINSZ, &size) == 0)
        (void)ioctl(terminal->master, TIOCSWINSZ, &size);
}

bool terminal_take(struct terminal *terminal)
{
    if (terminal->master < 0 || terminal->is_raw)
        return true;
    /* A terminal that does not control this process has no foreground for it to be in. */
    pid_t foreground = tcgetpgrp(terminal->input);
    if (foreground > 0 && foreground != getpgrp())
        return false;
    if (tcgetattr(terminal->input, &terminal->saved) < 0)
        return true;
    struct termios raw = terminal->saved;
    cfmakeraw(&raw);
    /* Others in a pipeline write to the same terminal. */
    if (!isatty(STDOUT_FILENO))
        raw.c_oflag = terminal->saved.c_oflag;
    terminal->is_raw = tcsetattr(terminal->input, TCSADRAIN, &raw) == 0;
    terminal_copy_size(terminal);
    return true;
}

/* Gives whether there was any. */
static bool relay_output(const struct terminal *terminal)
{
    char bytes[CHUNK_BYTES];
    ssize_t length = read(terminal->master, bytes, sizeof(bytes));
    for (ssize_t done = 0; done < length;) {
        ssize_t written = write(terminal->output, bytes + done, (size_t)(length - done));
        if (written < 0 &&
            (errno != EAGAIN || poll(&(struct pollfd){terminal->output, POLLOUT, 0}, 1, -1) < 0))
            break;
        done += written < 0 ? 0 : written;
    }
    return length > 0;
}

void terminal_give_back(struct terminal *terminal)
{
    for (int count = 0; terminal->master >= 0 && count < LAST_CHUNKS; count++)
        if (!relay_output(terminal))
            break;
    if (terminal->is_raw)
        (void)tcsetattr(terminal->input, TCSADRAIN, &terminal->saved);
    terminal->is_raw = false;
}

void terminal_close(struct terminal *terminal)
{
    terminal_give_back(terminal);
    close_fd(&terminal->master);
    close_fd(&terminal->slave);
    buffer_free(&terminal->typed);
}

void terminal_set_waits(const struct terminal *terminal, struct pollfd waits[TERMINAL_WAITS])
{
    bool has_keys = terminal->typed.length;
    waits[MASTER] = (struct pollfd){terminal->master, has_keys ? POLLIN | POLLOUT : POLLIN, 0};
    waits[INPUT] = (struct pollfd){terminal->is_raw && !has_keys ? terminal->input : -1, POLLIN, 0};
}

static void relay_input(struct terminal *terminal)
{
    char bytes[CHUNK_BYTES];
    ssize_t length = read(terminal->input, bytes, sizeof(bytes));
    if (length > 0) {
        buffer_add(&terminal->typed, bytes, (size_t)length);
        terminal->has_sent_interrupt = memchr(bytes, terminal->saved.c_cc[VINTR], (size_t)length);
        terminal->has_sent_suspend = memchr(bytes, terminal->saved.c_cc[VSUSP], (size_t)length);
    } else if (length == 0 || errno != EAGAIN) {
        terminal->input = -1;
    }
}

void terminal_serve(struct terminal *terminal, const struct pollfd waits[TERMINAL_WAITS])
{
    if (waits[INPUT].revents)
        relay_input(terminal);
    struct buffer *typed = &terminal->typed;
    ssize_t written = typed->length ? write(terminal->master, typed->data, typed->length) : 0;
    if (written > 0)
        buffer_drop_front(typed, (size_t)written);
    if (waits[MASTER].revents & POLLIN)
        (void)relay_output(terminal);
}
