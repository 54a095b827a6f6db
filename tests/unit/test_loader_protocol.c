/* What the daemon accepts from a loader. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "daemon/protocol.h"
#include "host/scope.h"

static const struct file_rule good_file = {
    .effects = FILE_READ, .pattern = {.path = "/srv/a"}, .origin = {.text = "default"}};
static const struct name_rule good_name = {.name = "example.com", .origin = {.text = "default"}};

/* `cut` is how many bytes of the answer are lost. */
static bool is_accepted(struct file_rule file, struct name_rule name, enum scope_state state,
                        size_t cut)
{
    struct host_scope sent = {.state = state,
                              .policy = {.files = {&file, 1, 1}, .names = {&name, 1, 1}}};
    AUTO(message_free) struct message message = {.type = LOADER_RESULT};
    loader_write_result(&message.body, 0, NULL, &sent);
    buffer_truncate(&message.body, cut < message.body.length ? message.body.length - cut : 0);
    AUTO(host_scope_free) struct host_scope received = {0};
    struct error error;
    int result = 0;
    bool is_read = loader_read_result(&message, &received, &result, &error);
    assert_int_equal(received.policy.files.count, is_read);
    return is_read;
}

static void test_only_a_whole_answer_is_accepted(void **state)
{
    (void)state;
    assert_true(is_accepted(good_file, good_name, SCOPE_WHOLE, 0));
    for (size_t cut = 1; cut < 200; cut++)
        assert_false(is_accepted(good_file, good_name, SCOPE_WHOLE, cut));
    /* A scope that is not whole must come with its fault. */
    assert_false(is_accepted(good_file, good_name, SCOPE_CLOSED, 0));
}

static void test_rules_that_no_policy_gives_are_refused(void **state)
{
    (void)state;
    static char *const paths[] = {"", "srv", "/srv/", "//srv", "/srv/./a", "/srv/../a", "/srv/.."};
    struct file_rule file = good_file;
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        file.pattern.path = paths[i];
        assert_false(is_accepted(file, good_name, SCOPE_WHOLE, 0));
    }
    file = good_file;
    file.effects = 2 * FILE_FIXED;
    assert_false(is_accepted(file, good_name, SCOPE_WHOLE, 0));
    struct name_rule name = good_name;
    name.credential = "api";
    assert_false(is_accepted(good_file, name, SCOPE_WHOLE, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_a_whole_answer_is_accepted),
        cmocka_unit_test(test_rules_that_no_policy_gives_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
