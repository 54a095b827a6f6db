#include "support_log.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"

static int real_stderr = -1;

int log_test_file(void)
{
    int fd = memfd_create("log", MFD_CLOEXEC);
    assert_int_equal(fcntl(fd, F_SETFL, O_APPEND), 0);
    return fd;
}

struct logger *log_test_logger(int fd)
{
    return logger_new(&(struct logger_options){.fd = fd, .sandbox = "tests"});
}

struct decision log_test_denial(const char *target)
{
    return (struct decision){
        .time = {1767323045, 678900000},
        .verdict = VERDICT_DENY,
        .op = OP_READ,
        .target = target,
        .rule = "default",
        .pid = 4242,
        .uid = 1000,
        .comm = "node",
    };
}

void log_test_deny_many(struct logger *logger, unsigned first, unsigned count)
{
    char target[32];
    for (unsigned i = first; i < first + count; i++) {
        (void)snprintf(target, sizeof(target), "/data/%u", i);
        struct decision decision = log_test_denial(target);
        logger_decision(logger, &decision);
    }
}

char *log_test_contents(int fd)
{
    struct buffer text = {0};
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    assert_int_equal(file_read_fd(fd, SIZE_MAX, &text), 0);
    return buffer_take(&text);
}

json_t *log_test_parse(const char *text)
{
    json_t *lines = json_array();
    while (*text) {
        const char *end = strchrnul(text, '\n');
        json_t *line = json_loadb(text, (size_t)(end - text), JSON_REJECT_DUPLICATES, NULL);
        if (!line || !*end)
            fail_msg("not a whole line of JSON: %.300s", text);
        json_array_append_new(lines, line);
        text = end + 1;
    }
    return lines;
}

uint64_t log_test_total(const char *text, const char *event)
{
    json_auto_t *lines = log_test_parse(text);
    uint64_t total = 0;
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const json_t *line = json_array_get(lines, i);
        const json_t *count = json_object_get(line, "count");
        if (!strcmp(json_string_value(json_object_get(line, "event")), event))
            total += count ? (uint64_t)json_integer_value(count) : 1;
    }
    return total;
}

void log_test_catch_stderr(void)
{
    AUTO_CLOSE int file = log_test_file();
    real_stderr = dup(STDERR_FILENO);
    dup2(file, STDERR_FILENO);
}

char *log_test_release_stderr(void)
{
    AUTO_CLOSE int file = dup(STDERR_FILENO);
    dup2(real_stderr, STDERR_FILENO);
    close_fd(&real_stderr);
    return log_test_contents(file);
}
