#include "support_log.h"

#include <pty.h>
#include <string.h>

#include "base/alloc.h"
#include "log/describe.h"

static char *finish(struct logger *logger)
{
    logger_exit(logger, &(struct exit_event){.status = 0});
    log_test_catch_stderr();
    logger_print_summary(logger);
    logger_free(logger);
    return log_test_release_stderr();
}

static void deny(struct logger *logger, enum op op, const char *target, const char *remedy)
{
    struct decision decision = log_test_denial(target);
    decision.op = op;
    decision.remedy = remedy;
    logger_decision(logger, &decision);
}

static void test_each_denial_comes_with_its_remedy(void **state)
{
    (void)state;
    struct logger *logger = log_test_logger(-1);
    deny(logger, OP_CREATE, "/srv/a", "--write /srv");
    deny(logger, OP_PTRACE, "pid 1", NULL);
    deny(logger, OP_READ, "/opt/\033[2J\n", "--read $'/opt/\\x1b[2J\\x0a'");
    deny(logger, OP_REMOVE, "/srv/b", "--write /srv");
    deny(logger, OP_CREATE, "/srv/a", "--write /srv");
    AUTO_FREE char *text = finish(logger);
    assert_string_equal(text, "bpfsbx: denied 5 operations:\n"
                              "  create /srv/a (node), 2 times\n"
                              "  remove /srv/b (node)\n"
                              "      to allow: --write /srv\n"
                              "  read /opt/\\x1b[2J\\x0a (node)\n"
                              "      to allow: --read $'/opt/\\x1b[2J\\x0a'\n"
                              "  ptrace pid 1 (node)\n"
                              "      no flag allows this\n");
}

static void test_operations_at_one_path_are_told_apart(void **state)
{
    (void)state;
    struct logger *logger = log_test_logger(-1);
    struct decision decision = log_test_denial("POST a.example/graphql");
    decision.op = OP_HTTP;
    const char *reasons[] = {"GraphQL mutation", "GraphQL subscription", "GraphQL mutation"};
    for (size_t i = 0; i < ARRAY_SIZE(reasons); i++) {
        decision.reason = reasons[i];
        logger_decision(logger, &decision);
    }
    AUTO_FREE char *text = finish(logger);
    assert_contains(text, "GraphQL mutation), 2 times\n");
    assert_contains(text, "GraphQL subscription)\n");
}

static void test_probes_are_logged_but_not_shown(void **state)
{
    (void)state;
    AUTO_CLOSE int fd = log_test_file();
    struct logger *logger = log_test_logger(fd);
    deny(logger, OP_CONNECT, "unix:/run/nscd/socket", "--net unix:/run/nscd/socket");
    AUTO_FREE char *text = finish(logger);
    AUTO_FREE char *log = log_test_contents(fd);
    assert_string_equal(text, "");
    assert_contains(log, "\"probe\":true");
}

static void test_a_flood_stays_short_and_hides_no_other_kind(void **state)
{
    (void)state;
    struct logger *logger = log_test_logger(-1);
    log_test_deny_many(logger, 0, 1000);
    for (int i = 0; i < 1000; i++) {
        AUTO_FREE char *target = xasprintf("/%d/%9000d", i, i);
        deny(logger, OP_READ, target, target);
    }
    deny(logger, OP_READ, "/home/dev/.ssh/id_ed25519", NULL);
    deny(logger, OP_CONNECT, "192.0.2.1:443", NULL);
    AUTO_FREE char *text = finish(logger);
    assert_in_range(strlen(text), 1, 2000);
    assert_contains(text, "/data/2 (node), and 997 more like it\n");
    assert_contains(text, "  and 997 more;");
    assert_contains(text, "id_ed25519");
    assert_contains(text, "192.0.2.1:443");
}

static void test_audit_mode_and_lost_events_are_named(void **state)
{
    (void)state;
    struct logger *logger = logger_new(&(struct logger_options){.fd = -1, .audit = true});
    struct decision decision = log_test_denial("/opt/a");
    decision.verdict = VERDICT_WOULD_DENY;
    logger_decision(logger, &decision);
    logger_lost(logger, 12);
    AUTO_FREE char *text = finish(logger);
    assert_contains(text, "blocked nothing, but would deny 1 operation:");
    assert_contains(text, "bpfsbx learn");
    assert_contains(text, "12 events");
}

static void test_colour_needs_a_terminal_and_consent(void **state)
{
    (void)state;
    AUTO_CLOSE int master = -1;
    AUTO_CLOSE int terminal = -1;
    AUTO_CLOSE int file = log_test_file();
    assert_int_equal(openpty(&master, &terminal, NULL, NULL, NULL), 0);
    setenv("TERM", "xterm", 1);
    unsetenv("NO_COLOR");
    assert_string_not_equal(palette_for(terminal)->bad, "");
    assert_string_equal(palette_for(file)->bad, "");
    setenv("NO_COLOR", "1", 1);
    assert_string_equal(palette_for(terminal)->bad, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_denial_comes_with_its_remedy),
        cmocka_unit_test(test_operations_at_one_path_are_told_apart),
        cmocka_unit_test(test_probes_are_logged_but_not_shown),
        cmocka_unit_test(test_a_flood_stays_short_and_hides_no_other_kind),
        cmocka_unit_test(test_audit_mode_and_lost_events_are_named),
        cmocka_unit_test(test_colour_needs_a_terminal_and_consent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
