#include "log/writer.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/alloc.h"

/* Opens the file again, so that O_NONBLOCK does not affect others who share the descriptor. */
static int reopen(int fd, int flags)
{
    char path[32];
    (void)snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return open(path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
}

static bool ends_in_cut_line(int fd, off_t size)
{
    AUTO_CLOSE int reader = size ? reopen(fd, O_RDONLY) : -1;
    char last;
    if (reader < 0 || pread(reader, &last, 1, size - 1) != 1 || last == '\n' || last == ' ')
        return false;
    /* A file grows a page at a time, so this may be the middle of someone's write. */
    (void)poll(NULL, 0, 10);
    return pread(reader, &last, 1, size) == 0;
}

/* Opening a terminal's master side again would make a new terminal. */
static bool can_reopen_stream(int fd, const struct stat *status)
{
    unsigned number;
    return (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY &&
           (S_ISFIFO(status->st_mode) || (isatty(fd) && ioctl(fd, TIOCGPTN, &number) < 0));
}

void log_writer_attach(struct log_writer *writer, int fd)
{
    if (writer->owns_fd)
        close(writer->fd);
    *writer = (struct log_writer){.fd = fd, .kind = WRITER_FILE, .queue = writer->queue};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    if (S_ISREG(status.st_mode)) {
        writer->needs_newline = ends_in_cut_line(fd, status.st_size);
        return;
    }
    writer->kind = S_ISSOCK(status.st_mode) ? WRITER_SOCKET : WRITER_STREAM;
    int own = can_reopen_stream(fd, &status) ? reopen(fd, O_WRONLY) : -1;
    writer->owns_fd = own >= 0;
    if (writer->owns_fd)
        writer->fd = own;
}

static bool becomes_writable(int fd, int timeout_ms)
{
    struct pollfd waiter = {.fd = fd, .events = POLLOUT};
    return TEMP_FAILURE_RETRY(poll(&waiter, 1, timeout_ms)) > 0;
}

/* The number of bytes written, or -errno. */
static ssize_t write_now(const struct log_writer *writer, const char *bytes, size_t length)
{
    if (writer->kind == WRITER_STREAM && !writer->owns_fd) {
        /* The descriptor may block, and poll promises room for only this much. */
        if (!becomes_writable(writer->fd, 0))
            return -EAGAIN;
        length = length < PIPE_BUF ? length : PIPE_BUF;
    }
    ssize_t written = TEMP_FAILURE_RETRY(writer->kind == WRITER_SOCKET
                                             ? send(writer->fd, bytes, length, MSG_DONTWAIT)
                                             : write(writer->fd, bytes, length));
    return written < 0 ? -errno : written;
}

/* As many lines as the descriptor takes in one piece, and at least one. */
static size_t piece_length(const struct log_writer *writer, const char *bytes, size_t length)
{
    if (writer->kind == WRITER_FILE || length <= PIPE_BUF)
        return length;
    const char *end = memrchr(bytes, '\n', PIPE_BUF);
    if (!end)
        end = memchr(bytes, '\n', length);
    return end ? (size_t)(end - bytes) + 1 : length;
}

/*
 * Overwrites a line that a full disk cut short with spaces, which JSON ignores before the next
 * line. ftruncate(2) could remove another writer's line too.
 */
static bool blank_cut_line(int fd, const char *piece, size_t length)
{
    off_t start = lseek(fd, 0, SEEK_CUR) - (off_t)length;
    AUTO_CLOSE int editor = reopen(fd, O_RDWR);
    AUTO_FREE char *bytes = xcalloc(length, 1);
    if (editor < 0 || pread(editor, bytes, length, start) != (ssize_t)length ||
        memcmp(bytes, piece, length) != 0)
        return false;
    memset(bytes, ' ', length);
    return pwrite(editor, bytes, length, start) == (ssize_t)length;
}

/* Returns 0 or -errno. */
static int write_queue(struct log_writer *writer)
{
    ssize_t written = writer->needs_newline ? write_now(writer, "\n", 1) : 1;
    if (written <= 0)
        return (int)written;
    writer->needs_newline = false;

    const char *queue = writer->queue.data;
    size_t done = writer->sent;
    while (done < writer->queue.length) {
        size_t length = piece_length(writer, queue + done, writer->queue.length - done);
        written = write_now(writer, queue + done, length);
        if (written <= 0)
            break;
        done += (size_t)written;
    }
    const char *last_end = memrchr(queue, '\n', done);
    size_t whole = last_end ? (size_t)(last_end - queue) + 1 : 0;
    writer->sent = done - whole;
    if (writer->sent && writer->kind == WRITER_FILE) {
        writer->needs_newline = !blank_cut_line(writer->fd, queue + whole, writer->sent);
        writer->sent = 0;
    }
    /* Not buffer_drop_front: these bytes need no wiping. */
    writer->queue.length -= whole;
    memmove(writer->queue.data, queue + whole, writer->queue.length + 1);
    return written < 0 ? (int)written : 0;
}

bool log_writer_drain(struct log_writer *writer)
{
    if (!writer->queue.length)
        return true;
    /* A closed pipe and a limit on file size raise signals that would end the process. */
    sigset_t raised;
    sigset_t before;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &before);
    int result = write_queue(writer);
    if (result == -EPIPE || result == -EFBIG)
        (void)sigtimedwait(&raised, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    writer->error = result == -EAGAIN ? 0 : -result;
    return !writer->queue.length;
}

bool log_writer_finish(struct log_writer *writer, int wait_ms)
{
    bool is_empty = log_writer_drain(writer);
    while (!is_empty && !writer->error && becomes_writable(writer->fd, wait_ms)) {
        size_t before = writer->queue.length - writer->sent;
        is_empty = log_writer_drain(writer);
        /* poll(2) reported room, but another writer used it first. */
        if (writer->queue.length - writer->sent == before && (wait_ms -= 10) <= 0)
            break;
    }
    return is_empty;
}

void log_writer_free(struct log_writer *writer)
{
    log_writer_attach(writer, -1);
    buffer_free(&writer->queue);
}
