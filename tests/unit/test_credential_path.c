#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/credential_path.h"

static void test_the_match_ends_where_the_credential_does(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/home/dev/.ssh/config", "/home/dev/.ssh"},
        {"/h/.config/ghost/.config/gh/hosts.yml", "/h/.config/ghost/.config/gh"},
        {"/srv/app/.env.production", "/srv/app/.env.production"},
        {"/run/secrets/db", "/run/secrets"},
        {"/backup/etc/shadow", "/backup/etc/shadow"},
        {"/srv/certs/server.key", "/srv/certs/server.key"},
        {"/srv/app/.env.example", ""},
        {"/usr/lib/python3/secrets.py", ""},
        {"/opt/node_modules/npm/.npmrc", ""},
        {"/etc/ssl/certs/root.pem", ""},
        {"/home/dev/.sshfs", ""},
        {"/", ""},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        if (credential_path_match(cases[i][0]).length != strlen(cases[i][1]))
            fail_msg("%s should match as \"%s\"", cases[i][0], cases[i][1]);
}

static void test_directories_that_hold_one(void **state)
{
    (void)state;
    assert_true(credential_path_is_parent("/home/dev/.cargo"));
    assert_true(credential_path_is_parent("/home/dev/.config/pip"));
    assert_false(credential_path_is_parent("/home/dev/.cargo/bin"));
    assert_false(credential_path_is_parent("/home/dev/.car"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_match_ends_where_the_credential_does),
        cmocka_unit_test(test_directories_that_hold_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
