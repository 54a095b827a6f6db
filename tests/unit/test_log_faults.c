#include "support_log.h"

#include <fcntl.h>
#include <limits.h>
#include <pty.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"

enum {
    FLOOD = 20000
};

static void take_available(int fd, struct buffer *out)
{
    assert_int_equal(fcntl(fd, F_SETFL, O_NONBLOCK), 0);
    assert_int_equal(file_read_fd(fd, SIZE_MAX, out), -EAGAIN);
}

static void check_stalled_reader(int reader, int writer)
{
    struct logger *logger = log_test_logger(writer);
    log_test_deny_many(logger, 0, FLOOD);
    assert_true(logger_flush(logger) > 0);
    assert_false(fcntl(writer, F_GETFL) & O_NONBLOCK);

    AUTO_BUFFER struct buffer text = {0};
    while (!strstr(buffer_text(&text), "\"lost\"") || !text_ends_with(buffer_text(&text), "\n")) {
        logger_flush(logger);
        take_available(reader, &text);
    }
    assert_in_range(text.length, 1, 1 << 20);
    assert_int_equal(log_test_total(buffer_text(&text), "decision") +
                         log_test_total(buffer_text(&text), "lost"),
                     FLOOD);
    log_test_catch_stderr();
    logger_exit(logger, &(struct exit_event){.status = 0});
    AUTO_FREE char *message = log_test_release_stderr();
    assert_contains(message, "the log is incomplete");
    logger_free(logger);
    close(reader);
    close(writer);
}

static void test_a_stalled_reader_blocks_nothing_and_losses_are_counted(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    check_stalled_reader(ends[0], ends[1]);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    check_stalled_reader(ends[0], ends[1]);
    assert_int_equal(openpty(&ends[0], &ends[1], NULL, NULL, NULL), 0);
    check_stalled_reader(ends[0], ends[1]);
}

static void test_a_pipe_that_cannot_be_reopened_blocks_nothing_either(void **state)
{
    (void)state;
    int ends[2];
    struct rlimit usual;
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1, usual.rlim_max}), 0);
    struct logger *logger = log_test_logger(ends[1]);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    log_test_deny_many(logger, 0, FLOOD);
    AUTO_BUFFER struct buffer text = {0};
    take_available(ends[0], &text);
    assert_true(log_test_total(buffer_text(&text), "decision") > 0);

    log_test_catch_stderr();
    logger_exit(logger, &(struct exit_event){.status = 0});
    AUTO_FREE char *message = log_test_release_stderr();
    assert_contains(message, "its reader stopped");
    logger_free(logger);
    close(ends[0]);
    close(ends[1]);
}

static void check_reported_once_and_at_exit(int fd, const char *cause)
{
    struct logger *logger = log_test_logger(fd);
    log_test_catch_stderr();
    for (unsigned i = 0; i < 3; i++) {
        log_test_deny_many(logger, i, 1);
        logger_flush(logger);
    }
    logger_exit(logger, &(struct exit_event){.status = 0});
    AUTO_FREE char *message = log_test_release_stderr();
    AUTO_BUFFER struct buffer expected = {0};
    buffer_printf(&expected,
                  "bpfsbx: cannot write the log: %s; no verdict changes\n"
                  "bpfsbx: the log is incomplete: its last 4 lines could not be written: %s\n",
                  cause, cause);
    assert_string_equal(message, expected.data);
    logger_free(logger);
    close(fd);
}

static void test_a_closed_pipe_and_a_full_disk_are_reported(void **state)
{
    (void)state;
    int ends[2];
    assert_true(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    check_reported_once_and_at_exit(ends[1], "Broken pipe");
    check_reported_once_and_at_exit(open("/dev/full", O_WRONLY), "No space left on device");
}

static void test_a_cut_line_harms_no_writer_and_is_written_again(void **state)
{
    (void)state;
    AUTO_CLOSE int fd = log_test_file();
    struct logger *cut = log_test_logger(fd);
    struct logger *other = log_test_logger(fd);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    log_test_deny_many(cut, 0, 10);
    log_test_catch_stderr();
    int limited = setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, usual.rlim_max});
    logger_flush(cut);
    assert_int_equal(limited | setrlimit(RLIMIT_FSIZE, &usual), 0);
    AUTO_FREE char *message = log_test_release_stderr();
    assert_contains(message, "cannot write the log");
    assert_int_equal(lseek(fd, 0, SEEK_END), 1000);

    log_test_deny_many(other, 10, 1);
    logger_flush(other);
    logger_flush(cut);
    AUTO_FREE char *text = log_test_contents(fd);
    assert_int_equal(log_test_total(text, "decision"), 11);
    logger_free(cut);
    logger_free(other);
}

static void test_a_line_that_an_earlier_run_cut_is_ended(void **state)
{
    (void)state;
    AUTO_CLOSE int fd = log_test_file();
    assert_int_equal(file_write_all(fd, "{\"v\"", 4), 0);
    struct logger *logger = log_test_logger(fd);
    logger_exit(logger, &(struct exit_event){.status = 0});
    logger_free(logger);
    AUTO_FREE char *text = log_test_contents(fd);
    assert_memory_equal(text, "{\"v\"\n", 5);
    assert_int_equal(log_test_total(text + 5, "exit"), 1);
}

static void start_writers(int fd, unsigned writers, unsigned each)
{
    for (unsigned i = 0; i < writers; i++) {
        if (fork() != 0)
            continue;
        struct logger *logger = log_test_logger(fd);
        log_test_deny_many(logger, i * each, each);
        logger_exit(logger, &(struct exit_event){.status = 0});
        _exit(0);
    }
}

static void test_writers_that_share_a_file_or_a_pipe_keep_lines_whole(void **state)
{
    (void)state;
    AUTO_CLOSE int fd = log_test_file();
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    start_writers(fd, 4, 3000);
    start_writers(ends[1], 4, 1000);
    close(ends[1]);
    AUTO_BUFFER struct buffer piped = {0};
    assert_int_equal(file_read_fd(ends[0], SIZE_MAX, &piped), 0);
    close(ends[0]);
    while (wait(NULL) > 0)
        ;
    AUTO_FREE char *text = log_test_contents(fd);
    assert_int_equal(log_test_total(text, "decision"), 12000);
    assert_int_equal(log_test_total(buffer_text(&piped), "decision"), 4000);
}

static void test_switching_descriptors_loses_no_line(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    AUTO_CLOSE int fd = log_test_file();
    struct logger *logger = log_test_logger(ends[1]);
    log_test_deny_many(logger, 0, 1000);
    log_test_deny_many(logger, 999, 2);
    logger_switch(logger, fd);
    close(ends[1]);
    logger_exit(logger, &(struct exit_event){.status = 0});
    AUTO_BUFFER struct buffer old = {0};
    assert_int_equal(file_read_fd(ends[0], SIZE_MAX, &old), 0);
    close(ends[0]);
    AUTO_FREE char *new = log_test_contents(fd);
    assert_in_range(log_test_total(buffer_text(&old), "decision"), 1, 999);
    assert_int_equal(
        log_test_total(buffer_text(&old), "decision") + log_test_total(new, "decision"), 1002);
    logger_free(logger);
}

int main(void)
{
    alarm(120); /* A write that blocks must fail the test, not hang it. */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_stalled_reader_blocks_nothing_and_losses_are_counted),
        cmocka_unit_test(test_a_pipe_that_cannot_be_reopened_blocks_nothing_either),
        cmocka_unit_test(test_a_closed_pipe_and_a_full_disk_are_reported),
        cmocka_unit_test(test_a_cut_line_harms_no_writer_and_is_written_again),
        cmocka_unit_test(test_a_line_that_an_earlier_run_cut_is_ended),
        cmocka_unit_test(test_writers_that_share_a_file_or_a_pipe_keep_lines_whole),
        cmocka_unit_test(test_switching_descriptors_loses_no_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
