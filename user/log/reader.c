#include "log/reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "log/describe.h"

enum {
    MAX_LINE_BYTES = 4 << 20,
    MAX_REPORTED_LINES = 5,
    FOLLOW_INTERVAL_MS = 100,
};

struct reader {
    int fd;
    const char *name;
    const struct record_handler *handler;
    struct buffer line; /* the part of the current line that has been read */
    bool is_overlong;
    uint64_t line_number;
    uint64_t good_lines;
    uint64_t bad_lines;
    char head[64]; /* the file's first bytes, to detect truncation */
    size_t head_length;
    off_t offset;
};

static const char *deliver(struct reader *reader, const char *line, size_t length)
{
    AUTO(record_free) struct record record;
    const char *problem = record_parse(line, length, &record);
    if (!problem) {
        reader->good_lines++;
        reader->handler->handle(reader->handler->context, &record);
    }
    return problem;
}

/* If one writer's line was cut short, another writer's whole line may follow on the same line. */
static const char *deliver_line(struct reader *reader)
{
    static const char opening[] = "{\"v\":1,\"time\":\"";
    const char *line = buffer_text(&reader->line);
    const char *end = line + reader->line.length;
    if (reader->is_overlong)
        return "it is too long";
    if (line + strspn(line, " \t\r") == end)
        return NULL;
    const char *problem = deliver(reader, line, reader->line.length);
    const char *last = line;
    for (const char *next;
         problem && (next = memmem(last + 1, (size_t)(end - last - 1), opening, strlen(opening)));)
        last = next;
    if (last != line && !deliver(reader, last, (size_t)(end - last)))
        return "it was cut short; the line that ran into it was read";
    return problem;
}

static void end_line(struct reader *reader, bool has_newline)
{
    reader->line_number++;
    const char *problem = deliver_line(reader);
    if (problem && (++reader->bad_lines <= MAX_REPORTED_LINES))
        report("%s:%" PRIu64 ": skipped a line: %s", reader->name, reader->line_number,
               has_newline ? problem : "it is cut short");
    buffer_truncate(&reader->line, 0);
    reader->is_overlong = false;
}

static void take_bytes(struct reader *reader, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length && reader->head_length < sizeof(reader->head); i++)
        reader->head[reader->head_length++] = bytes[i];
    reader->offset += (off_t)length;
    while (length) {
        const char *end = memchr(bytes, '\n', length);
        size_t part = end ? (size_t)(end - bytes) : length;
        reader->is_overlong |= reader->line.length + part > MAX_LINE_BYTES;
        if (!reader->is_overlong)
            buffer_add(&reader->line, bytes, part);
        if (!end)
            return;
        end_line(reader, true);
        bytes += part + 1;
        length -= part + 1;
    }
}

static int read_to_end(struct reader *reader, struct error *error)
{
    char chunk[65536];
    for (;;) {
        /* What the handler printed must show before a wait for more. */
        if (fflush(stdout) != 0)
            return error_errno(error, "cannot write the output");
        ssize_t length = TEMP_FAILURE_RETRY(read(reader->fd, chunk, sizeof(chunk)));
        if (length > 0)
            take_bytes(reader, chunk, (size_t)length);
        else if (length == 0)
            return 0;
        else if (errno == EAGAIN)
            (void)poll(&(struct pollfd){.fd = reader->fd, .events = POLLIN}, 1, -1);
        else
            return error_errno(error, "cannot read %s", reader->name);
    }
}

/* Handles an unfinished last line, and resets the reader on the same descriptor. */
static void finish(struct reader *reader)
{
    if (reader->line.length || reader->is_overlong)
        end_line(reader, false);
    uint64_t more = reader->bad_lines - MAX_REPORTED_LINES;
    if (reader->bad_lines > MAX_REPORTED_LINES)
        report("%s: skipped %" PRIu64 " more line%s", reader->name, more, plural(more));
    buffer_free(&reader->line);
    *reader = (struct reader){.fd = reader->fd, .name = reader->name, .handler = reader->handler};
}

int reader_read_fd(int fd, const char *name, const struct record_handler *handler,
                   struct error *error)
{
    AUTO(finish) struct reader reader = {.fd = fd, .name = name, .handler = handler};
    int result = read_to_end(&reader, error);
    if (result == 0 && reader.bad_lines && !reader.good_lines)
        return error_set(error, EINVAL,
                         "%s is not a decision log; 'bpfsbx exec --log FILE' writes one", name);
    return result;
}

static int open_log(const char *path, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? error_errno(error, "cannot open %s", path) : fd;
}

int reader_read_path(const char *path, const struct record_handler *handler, struct error *error)
{
    if (!strcmp(path, "-"))
        return reader_read_fd(STDIN_FILENO, "standard input", handler, error);
    AUTO_CLOSE int fd = open_log(path, error);
    return fd < 0 ? fd : reader_read_fd(fd, path, handler, error);
}

/* The size alone would miss a file that has already grown back. */
static bool was_truncated(const struct reader *reader)
{
    struct stat status;
    char head[sizeof(reader->head)];
    if (fstat(reader->fd, &status) == 0 && status.st_size < reader->offset)
        return true;
    return pread(reader->fd, head, reader->head_length, 0) == (ssize_t)reader->head_length &&
           memcmp(head, reader->head, reader->head_length) != 0;
}

static int catch_up(struct reader *reader, struct error *error)
{
    if (reader->fd < 0)
        return 0;
    if (was_truncated(reader)) {
        finish(reader);
        report("%s was truncated; reading from its start", reader->name);
        (void)lseek(reader->fd, 0, SEEK_SET);
    }
    return read_to_end(reader, error);
}

static void finish_and_close(struct reader *reader)
{
    finish(reader);
    close_fd(&reader->fd);
}

/* -1 unless the name now leads to another file. */
static int open_successor(const struct reader *reader, struct error *error)
{
    struct stat held;
    struct stat named;
    if (fstat(reader->fd, &held) < 0 || stat(reader->name, &named) < 0 || !S_ISREG(named.st_mode) ||
        (held.st_ino == named.st_ino && held.st_dev == named.st_dev))
        return -1;
    return open_log(reader->name, error);
}

int reader_follow_path(const char *path, const struct record_handler *handler, struct error *error)
{
    struct stat status;
    if (!strcmp(path, "-") || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return reader_read_path(path, handler, error);
    AUTO(finish_and_close)
    struct reader current = {.fd = open_log(path, error), .name = path, .handler = handler};
    /* Writers use a rotated file until they reopen the log, so it is followed too. */
    AUTO(finish_and_close) struct reader rotated = {.fd = -1};
    if (current.fd < 0)
        return current.fd;
    for (;;) {
        int successor = open_successor(&current, error);
        int result = catch_up(&rotated, error);
        if (successor >= 0) {
            finish_and_close(&rotated);
            rotated = current;
            current = (struct reader){.fd = successor, .name = path, .handler = handler};
            result = result < 0 ? result : catch_up(&rotated, error);
        }
        if (result < 0 || (result = catch_up(&current, error)) < 0)
            return result;
        (void)poll(NULL, 0, FOLLOW_INTERVAL_MS);
    }
}
