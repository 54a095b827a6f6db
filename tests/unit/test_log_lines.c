#include "support_log.h"

#include <string.h>

#include "log/encode.h"
#include "log/encode_decision.h"
#include "log/mask.h"
#include "log/probe.h"

static char *finish(struct logger *logger, int fd)
{
    logger_exit(logger, &(struct exit_event){.status = 3});
    logger_free(logger);
    char *text = log_test_contents(fd);
    close(fd);
    json_decref(log_test_parse(text));
    return text;
}

static void test_a_decision_is_written_at_once_in_the_documented_form(void **state)
{
    (void)state;
    int fd = log_test_file();
    struct logger *logger = log_test_logger(fd);
    struct decision decision = log_test_denial("/home/dev/.ssh/id_ed25519");
    logger_decision(logger, &decision);
    logger_flush(logger);
    AUTO_FREE char *text = log_test_contents(fd);
    assert_string_equal(text,
                        "{\"v\":1,\"time\":\"2026-01-02T03:04:05.678Z\",\"sandbox\":\"tests\","
                        "\"event\":\"decision\",\"verdict\":\"deny\",\"op\":\"read\","
                        "\"target\":\"/home/dev/.ssh/id_ed25519\",\"rule\":\"default\","
                        "\"pid\":4242,\"uid\":1000,\"comm\":\"node\",\"remedy\":null}\n");
    free(finish(logger, fd));
}

static void test_the_other_events(void **state)
{
    (void)state;
    int fd = log_test_file();
    struct logger *logger =
        logger_new(&(struct logger_options){.fd = fd, .sandbox = "s", .audit = true});
    logger_start(logger, &(struct start_event){"bpf", (char *[]){"npm", "test", NULL}, "/w", "/h",
                                               7, (char *[]){"ioctl", NULL}});
    logger_lost(logger, 5);
    logger_reload(logger, &(struct reload_event){.added = (char *[]){"--net", "a.example", NULL}});
    log_test_deny_many(logger, 0, 2);
    AUTO_FREE char *text = finish(logger, fd);
    assert_contains(
        text,
        "\"event\":\"start\",\"engine\":\"bpf\",\"mode\":\"audit\",\"command\":[\"npm\",\"test\"],"
        "\"workspace\":\"/w\",\"home\":\"/h\",\"uid\":7,\"gaps\":[\"ioctl\"]}\n");
    assert_contains(text, "\"event\":\"lost\",\"count\":5}\n");
    assert_contains(text, "\"event\":\"reload\",\"added\":[\"--net\",\"a.example\"]}\n");
    assert_contains(text, "\"event\":\"exit\",\"status\":3,\"totals\":{\"allow\":0,\"deny\":2,"
                          "\"would-deny\":0,\"lost\":5},\"reason\":\"exited\"}\n");
}

static void test_allowed_decisions_are_logged_on_request_or_failure(void **state)
{
    (void)state;
    for (unsigned wanted = 0; wanted < 2; wanted++) {
        int fd = log_test_file();
        struct logger *logger =
            logger_new(&(struct logger_options){.fd = fd, .log_allowed = wanted});
        struct decision decision = {.op = OP_CONNECT, .target = "a.example:443", .protocol = "tcp"};
        logger_decision(logger, &decision);
        decision.error = "refused";
        logger_decision(logger, &decision);
        AUTO_FREE char *text = finish(logger, fd);
        assert_int_equal(log_test_total(text, "decision"), 1 + wanted);
        assert_contains(
            text, "\"rule\":\"default\",\"uid\":0,\"protocol\":\"tcp\",\"error\":\"refused\"}");
    }
}

static void test_names_survive_encoding(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/caf\xc3\xa9/\xf0\x9f\x98\x80", "\"/caf\xc3\xa9/\xf0\x9f\x98\x80\""},
        {"a\"b\\c\n\033\x7f", "\"a\\\"b\\\\c\\n\\u001b\\u007f\""},
        {"by\\x2duuid", "\"by\\\\x2duuid\""},
        {"\xff\xc0\x80\xed\xa0\x80", "\"\\\\xff\\\\xc0\\\\x80\\\\xed\\\\xa0\\\\x80\""},
        {"\\xff \\x5c", "\"\\\\x5cxff \\\\x5cx5c\""},
        {"\\\xff\xe2\x80", "\"\\\\\\\\xff\\\\xe2\\\\x80\""},
        {"\xe2\x80\xa8\xc2\x9b", "\"\\u2028\\u009b\""},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_BUFFER struct buffer text = {0};
        encode_string(&text, cases[i][0]);
        assert_string_equal(text.data, cases[i][1]);
        json_auto_t *parsed = json_loads(text.data, JSON_DECODE_ANY, NULL);
        assert_non_null(parsed);
        AUTO_FREE char *bytes = xstrdup(json_string_value(parsed));
        encode_undo(bytes);
        assert_string_equal(bytes, cases[i][0]);
    }
}

/* Long texts are checked a block at a time, and short ones a byte at a time. */
static void test_each_byte_is_encoded_alike_at_any_place(void **state)
{
    (void)state;
    static const char plain[] = "zzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzz";
    for (int byte = 1; byte < 256; byte++) {
        AUTO_BUFFER struct buffer alone = {0};
        encode_contents(&alone, (char[]){(char)byte, '\0'});
        for (int at = 0; at < (int)sizeof(plain); at++) {
            AUTO_FREE char *text = xasprintf("%.*s%c%s", at, plain, byte, plain + at);
            AUTO_FREE char *wanted = xasprintf("%.*s%s%s", at, plain, alone.data, plain + at);
            AUTO_BUFFER struct buffer encoded = {0};
            encode_contents(&encoded, text);
            assert_string_equal(encoded.data, wanted);
        }
    }
}

static void assert_encoded_as_if_first(struct decision_encoder *used,
                                       const struct decision *decision)
{
    AUTO(decision_encoder_free) struct decision_encoder fresh = {0};
    AUTO_BUFFER struct buffer wanted = {0};
    AUTO_BUFFER struct buffer encoded = {0};
    encode_decision(&fresh, decision, &wanted);
    encode_decision(used, decision, &encoded);
    assert_string_equal(encoded.data, wanted.data);
}

static void test_a_decision_takes_nothing_from_the_one_before(void **state)
{
    (void)state;
    char text[] = "a";
#define ONLY(field) (&(struct decision){field})
    const struct decision *changes[] = {
        ONLY(.verdict = VERDICT_DENY),
        ONLY(.op = OP_WRITE),
        ONLY(.target = text),
        ONLY(.other = text),
        ONLY(.protocol = text),
        ONLY(.rule = text),
        ONLY(.reason = text),
        ONLY(.error = text),
        ONLY(.remedy = text),
        ONLY(.comm = text),
        ONLY(.is_probe = true),
        ONLY(.pid = 1),
        ONLY(.command_id = 1),
        ONLY(.uid = 1),
        ONLY(.ask_id = 1),
    };
    AUTO(decision_encoder_free) struct decision_encoder encoder = {0};
    for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
        assert_encoded_as_if_first(&encoder, &(struct decision){0});
        assert_encoded_as_if_first(&encoder, changes[i]);
        /* A decoder puts each event's strings at the same addresses. */
        text[0]++;
        assert_encoded_as_if_first(&encoder, changes[i]);
    }
}

static void test_repeats_are_folded_and_add_up(void **state)
{
    (void)state;
    int fd = log_test_file();
    struct logger *logger = log_test_logger(fd);
    for (int i = 0; i < 1000; i++)
        log_test_deny_many(logger, 0, 3);
    for (int wait; (wait = logger_flush(logger)) >= 0;)
        usleep((useconds_t)wait * 1000);
    AUTO_FREE char *early = log_test_contents(fd);
    json_auto_t *lines = log_test_parse(early);
    assert_in_range(json_array_size(lines), 6, 12);
    assert_int_equal(log_test_total(early, "decision"), 3000);

    /* More than the fold can remember. */
    for (unsigned i = 0; i < 5000; i++)
        log_test_deny_many(logger, i, 4);
    AUTO_FREE char *text = finish(logger, fd);
    assert_int_equal(log_test_total(text, "decision"), 23000);
}

static void test_known_secrets_are_masked_everywhere(void **state)
{
    (void)state;
    int fd = log_test_file();
    struct logger *logger = log_test_logger(fd);
    logger_add_secret(logger, "hunter");
    logger_add_secret(logger, "hunter22");
    logger_add_secret(logger, "tmp");
    logger_start(logger, &(struct start_event){.command = (char *[]){"echo", "ahunter22b", NULL}});
    struct decision decision = log_test_denial("/tmp/hunter22/hunter");
    decision.other = decision.remedy = decision.comm = decision.reason = decision.error =
        "hunter22";
    logger_decision(logger, &decision);
    log_test_catch_stderr();
    logger_print_summary(logger);
    AUTO_FREE char *summary = log_test_release_stderr();
    AUTO_FREE char *text = finish(logger, fd);
    assert_contains(text, "\"a[masked]b\"");
    assert_contains(text, "/tmp/[masked]/[masked]");
    assert_contains(summary, "/tmp/[masked]/[masked]");
    assert_null(strstr(text, "hunter"));
    assert_null(strstr(summary, "hunter"));
}

static void test_arguments_that_look_secret_are_masked(void **state)
{
    (void)state;
    /* The argument before, the argument, and what is logged if it differs. */
    static char *const cases[][3] = {
        {"--token", "abc", MASK},
        {"-u", "me:pw", MASK},
        {"x", "--password=a b", "--password=" MASK},
        {"env", "AWS_SECRET_ACCESS_KEY=a/b+c", "AWS_SECRET_ACCESS_KEY=" MASK},
        {"-H", "Authorization: Basic abc=", "Authorization: " MASK},
        {"-c", "A_TOKEN='a b' run --api-key k; ls",
         "A_TOKEN='" MASK "' run --api-key " MASK "; ls"},
        {"-c", "curl -u me:pw -H 'X: Bearer abc'", "curl -u " MASK " -H 'X: Bearer " MASK "'"},
        {"-d", "{\"password\": \"pw\", \"a\": 1}", "{\"password\": \"" MASK "\", \"a\": 1}"},
        {"clone", "https://me:p@w@h.example/a@b", "https://" MASK "@h.example/a@b"},
        {"get", "https://h.example/?access_token=abc&x=1",
         "https://h.example/?access_token=" MASK "&x=1"},
        {"echo", "ghp_0000000000000000000000", MASK},
        {"echo", "a eyJaaaaaaaaaaaaaaaaaaaaa.bb.cc d", "a " MASK " d"},
        {"echo", "q7Zp2Lx9Vb4Nc8Rt1Yw6Km3Hd", MASK},
        {"--token-file", "/run/token"},
        {"-u", "script.py"},
        {"env", "MAX_TOKENS=100"},
        {"env", "npm_config_update_notifier=false"},
        {"show", "0123456789abcdef0123456789abcdef01234567"},
        {"-run", "TestParseHttp2HeadersWithPadding"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(string_list_free) string_list masked = {0};
        mask_command(&(string_list){0}, (char *[]){cases[i][0], cases[i][1], NULL}, &masked);
        assert_string_equal(masked.items[0], cases[i][0]);
        assert_string_equal(masked.items[1], cases[i][cases[i][2] ? 2 : 1]);
    }
}

static void test_a_huge_command_is_cut(void **state)
{
    (void)state;
    AUTO_FREE char *huge = xasprintf("%100000s", "");
    AUTO(string_list_free) string_list masked = {0};
    mask_command(&(string_list){0}, (char *[]){"sh", huge, "last", NULL}, &masked);
    assert_in_range(strlen(masked.items[1]), 16000, 17000);
    assert_contains(masked.items[1], "[cut]");
    assert_null(masked.items[2]);
}

static void test_probes_are_few_and_never_credentials(void **state)
{
    (void)state;
    assert_true(is_harmless_probe(OP_CONNECT, "unix:/var/run/nscd/socket"));
    assert_true(is_harmless_probe(OP_SEND, "unix:/run/systemd/journal/dev-log"));
    assert_true(is_harmless_probe(OP_READ, "/etc/ssh/ssh_config.d/a.conf"));
    assert_true(is_harmless_probe(OP_READ, "/proc/1/cmdline"));
    assert_true(is_harmless_probe(OP_READ, "/tmp/hsperfdata_dev"));
    assert_true(
        is_harmless_probe(OP_CREATE, "/usr/lib/python3/__pycache__/a.cpython-311.pyc.1403"));
    assert_true(is_harmless_probe(OP_READ, "/opt"));
    assert_false(is_harmless_probe(OP_READ, "/opt/sdk"));
    assert_false(is_harmless_probe(OP_CONNECT, "unix:/run/docker.sock"));
    assert_false(is_harmless_probe(OP_READ, "/etc/ssh/ssh_host_ed25519_key"));
    assert_false(is_harmless_probe(OP_WRITE, "/etc/ssh/ssh_config"));
    assert_false(is_harmless_probe(OP_READ, "/proc/1/environ"));
    assert_false(is_harmless_probe(OP_READ, "/proc/1/root/home/dev/cmdline"));
    assert_false(is_harmless_probe(OP_CREATE, "/usr/lib/python3/__pycache__/evil.pth"));
    assert_false(is_harmless_probe(OP_CREATE, "/home/dev/other/__pycache__/a.pyc"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_decision_is_written_at_once_in_the_documented_form),
        cmocka_unit_test(test_the_other_events),
        cmocka_unit_test(test_allowed_decisions_are_logged_on_request_or_failure),
        cmocka_unit_test(test_names_survive_encoding),
        cmocka_unit_test(test_each_byte_is_encoded_alike_at_any_place),
        cmocka_unit_test(test_a_decision_takes_nothing_from_the_one_before),
        cmocka_unit_test(test_repeats_are_folded_and_add_up),
        cmocka_unit_test(test_known_secrets_are_masked_everywhere),
        cmocka_unit_test(test_arguments_that_look_secret_are_masked),
        cmocka_unit_test(test_a_huge_command_is_cut),
        cmocka_unit_test(test_probes_are_few_and_never_credentials),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
