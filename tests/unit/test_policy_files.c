#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/cleanup.h"
#include "policy/file_verdict.h"
#include "policy/pattern.h"

#define WRITABLE (FILE_READ | FILE_WRITE)
#define OBJECT(...) (&(struct file_facts){__VA_ARGS__})
#define FILE_AT(where) OBJECT(.path = (where))
#define DIRECTORY(where) OBJECT(.path = (where), .type = FILE_TYPE_DIRECTORY)
#define SYMLINK(where) OBJECT(.path = (where), .type = FILE_TYPE_SYMLINK)
#define DEVICE(where) OBJECT(.path = (where), .type = FILE_TYPE_DEVICE)

static struct path_pattern packages = {"/w", "node_modules", true};
static struct file_rule rules[] = {
    {WRITABLE, {.path = "/w"}, .origin = {"default", true}},
    {WRITABLE, {.path = "/out"}, .origin.text = "--write /out"},
    {FILE_READ, {.path = "/ro"}, .origin.text = "--read /ro"},
    {FILE_READ_PUBLIC, {.path = "/etc"}, .origin = {"default", true}},
    {FILE_HIDE, {"/etc", "shadow*", false}, .origin = {"default", true}},
    {FILE_SHARED | FILE_LIST, {.path = "/tmp"}, .origin = {"default", true}},
    {FILE_DEVICE_READ | FILE_DEVICE_WRITE, {.path = "/dev/null"}, .origin = {"default", true}},
    {FILE_CONNECT, {.path = "/run/db"}, .origin.text = "p.yaml:2"},
    {FILE_DENY, {.path = "/w/conf/prod/key"}, .origin.text = "p.yaml:3"},
    {FILE_DENY, {"/w", "*.pem", true}, {&packages, 1, 1}, .origin.text = "--deny '**/*.pem'"},
    {WRITABLE, {.path = "/w/conf/prod/key/inner"}, .origin.text = "p.yaml:5"},
    {FILE_FIXED, {.path = "/w/.git"}, .origin = {"default", true}, .protection = ".git"},
    {FILE_DENY_WRITE, {.path = "/w/.vscode"}, .origin = {"default", true}, .protection = ".vscode"},
    {FILE_DENY_WRITE, {.path = "/w/.vscode/log"}, .origin = {"default", true}, .is_absolute = true},
};
static const struct policy policy = {.files = {rules, ARRAY_SIZE(rules), ARRAY_SIZE(rules)}};

#define assert_verdict(op, object, expected)                                                       \
    assert_int_equal(file_check(&policy, FILE_OP_##op, object).error, expected)
#define assert_rename(from, to, expected)                                                          \
    assert_int_equal(file_check_rename(&policy, from, to).error, expected)
#define assert_link(from, to, expected)                                                            \
    assert_int_equal(file_check_link(&policy, from, to).error, expected)

static bool glob(const char *pattern, const char *name)
{
    return glob_matches(pattern, name, strlen(name));
}

static void test_only_the_star_is_special(void **state)
{
    (void)state;
    assert_true(glob("*", ".hidden") && glob("a*b*c", "abxbc") && glob("a**", "a"));
    assert_true(glob("*ab", "aab") && glob("[a]?", "[a]?"));
    assert_false(glob("a?", "ab") || glob("*.pem", "a.pem~") || glob("a*a", "a") || glob("", "a"));
}

static void test_patterns_match_whole_names_at_the_right_depth(void **state)
{
    (void)state;
    struct path_pattern entries = {"/w", "*.log", false};
    assert_true(pattern_matches(&entries, "/w/a.log") && pattern_covers(&entries, "/w/a.log/x"));
    assert_false(pattern_matches(&entries, "/w/a.log/x") || pattern_covers(&entries, "/w/d/a.log"));
    assert_false(pattern_covers(&entries, "/w") || pattern_covers(&entries, "/wa.log"));
    struct path_pattern deep = {"/", "x", true};
    assert_true(pattern_matches(&deep, "/x") && pattern_covers(&deep, "/a/b/x/c"));
    assert_false(pattern_covers(&deep, "/") || pattern_covers(&deep, "/a/xx"));
}

static void test_restrictions_beat_grants_at_any_depth(void **state)
{
    (void)state;
    assert_verdict(WRITE, FILE_AT("/w/conf/prod/other"), 0);
    assert_verdict(READ, FILE_AT("/w/conf/prod/key/inner/x"), EACCES);
    assert_verdict(READ, FILE_AT("/w/.vscode/tasks.json"), 0);
    assert_verdict(CREATE, FILE_AT("/w/.vscode/tasks.json"), EACCES);
    assert_verdict(READ, FILE_AT("/w/a/b.pem"), EACCES);
    assert_verdict(READ, FILE_AT("/w/a/node_modules/b.pem"), 0);
    assert_verdict(ATTR, FILE_AT("/ro/x"), EACCES);
    assert_verdict(EXEC, FILE_AT("/elsewhere"), EACCES);
}

static void test_public_shared_and_listed_places(void **state)
{
    (void)state;
    assert_verdict(READ, OBJECT(.path = "/etc/passwd", .is_public = true), 0);
    assert_verdict(READ, FILE_AT("/etc/private"), EACCES);
    assert_verdict(READ, OBJECT(.path = "/etc/shadow-", .is_public = true), EACCES);
    assert_verdict(READ, DIRECTORY("/tmp"), 0);
    assert_verdict(READ, DIRECTORY("/tmp/theirs"), EACCES);
    assert_verdict(WRITE, OBJECT(.path = "/tmp/mine/x", .is_own = true), 0);
    assert_verdict(ATTR, OBJECT(.path = "/tmp", .is_own = true), EACCES);
}

static void test_devices_sockets_and_hard_links_need_their_own_rights(void **state)
{
    (void)state;
    assert_verdict(WRITE, DEVICE("/dev/null"), 0);
    assert_verdict(ATTR, DEVICE("/dev/null"), EACCES);
    assert_verdict(READ, DEVICE("/w/disk"), EACCES);
    assert_verdict(CREATE, DEVICE("/w/disk"), EACCES);
    assert_verdict(CONNECT, FILE_AT("/run/db/socket"), 0);
    assert_verdict(CONNECT, FILE_AT("/w/socket"), EACCES);
    struct file_facts linked = {.path = "/w/x", .has_other_links = true};
    assert_verdict(WRITE, &linked, EACCES);
    assert_verdict(REMOVE, &linked, 0);
    struct policy lifted = policy;
    lifted.allow_linked_writes = true;
    assert_int_equal(file_check(&lifted, FILE_OP_WRITE, &linked).error, 0);
}

static void test_names_that_lead_to_a_restriction_cannot_be_swapped(void **state)
{
    (void)state;
    assert_verdict(REMOVE, DIRECTORY("/w/.git"), EACCES);
    assert_verdict(CREATE, FILE_AT("/w/.git/index"), 0);
    assert_verdict(CREATE, DIRECTORY("/w/conf"), 0);
    assert_verdict(CREATE, SYMLINK("/w/conf"), EACCES);
    assert_verdict(CREATE, SYMLINK("/w/conf/dev"), 0);
    assert_rename(SYMLINK("/w/link"), FILE_AT("/w/conf/prod"), EACCES);
    assert_link(SYMLINK("/w/link"), FILE_AT("/w/conf/prod"), EACCES);
}

static void test_a_move_never_sheds_a_restriction(void **state)
{
    (void)state;
    assert_rename(DIRECTORY("/w/a"), DIRECTORY("/w/b/c"), 0);
    assert_rename(FILE_AT("/w/a"), FILE_AT("/out/a"), 0);
    assert_rename(FILE_AT("/w/a.pem"), FILE_AT("/w/a"), EACCES);
    assert_rename(FILE_AT("/w/a"), FILE_AT("/ro/a"), EACCES);
    assert_rename(DIRECTORY("/w/conf"), DIRECTORY("/w/b"), EXDEV);
    assert_rename(DIRECTORY("/w/b"), DIRECTORY("/w/conf"), EXDEV);
    assert_rename(DIRECTORY("/w/a"), DIRECTORY("/out/a"), EXDEV);
    assert_rename(DIRECTORY("/w/a"), DIRECTORY("/w/node_modules/a"), EXDEV);
    struct file_facts own = {"/tmp/a", FILE_TYPE_DIRECTORY, .is_own = true};
    assert_rename(&own, DIRECTORY("/out/a"), 0);
    assert_rename(DIRECTORY("/out"), &own, EXDEV);
}

static bool has_same_rights(const struct policy *random, const char *from, const char *to,
                            const char *below)
{
    AUTO_FREE char *old = xasprintf("%s%s", from, below);
    AUTO_FREE char *new = xasprintf("%s%s", to, below);
    for (enum file_op op = FILE_OP_READ; op <= FILE_OP_CONNECT; op++)
        if (file_check(random, op, FILE_AT(old)).error !=
            file_check(random, op, FILE_AT(new)).error)
            return false;
    return true;
}

#define ANY(array) ((array)[(size_t)lrand48() % ARRAY_SIZE(array)])

static char *const places[] = {"/a", "/b", "/c", "/a/a", "/a/b", "/b/a", "/b/c", "/c/b", "/a/b/c"};

static struct path_pattern any_pattern(void)
{
    static char *const names[] = {NULL, "a", "b", "c"};
    char *name = ANY(names);
    return (struct path_pattern){lrand48() % 3 ? ANY(places) : "/", name, name && lrand48() % 3};
}

static void test_an_allowed_move_changes_no_right_beneath_it(void **state)
{
    (void)state;
    static const uint32_t effects[] = {FILE_READ, WRITABLE, FILE_DENY_WRITE, FILE_DENY};
    srand48(1);
    int allowed = 0;
    for (int round = 0; round < 20000; round++) {
        struct path_pattern excepts[3];
        struct file_rule some[3] = {{WRITABLE, {.path = "/"}, .origin.text = ""}};
        for (size_t i = 1; i < ARRAY_SIZE(some); i++) {
            excepts[i] = any_pattern();
            some[i] = (struct file_rule){ANY(effects), any_pattern(), .except.items = &excepts[i]};
            some[i].except.count = some[i].effects & FILE_RESTRICTIONS && lrand48() % 4;
        }
        const struct policy random = {.files = {some, ARRAY_SIZE(some), ARRAY_SIZE(some)}};
        const char *from = ANY(places);
        const char *to = ANY(places);
        if (file_check_rename(&random, DIRECTORY(from), DIRECTORY(to)).error)
            continue;
        allowed++;
        for (size_t i = 0; i < ARRAY_SIZE(places); i++)
            assert_true(has_same_rights(&random, from, to, places[i]));
    }
    assert_in_range(allowed, 2000, 18000);
}

static void test_a_link_never_gains_a_right(void **state)
{
    (void)state;
    assert_link(OBJECT(.path = "/w/a", .has_other_links = true), FILE_AT("/out/a"), 0);
    assert_link(FILE_AT("/ro/a"), FILE_AT("/w/a"), EXDEV);
    assert_link(FILE_AT("/w/.git"), FILE_AT("/w/a"), EXDEV);
    assert_link(FILE_AT("/w/a.pem"), FILE_AT("/w/a"), EACCES);
    assert_link(FILE_AT("/w/a"), FILE_AT("/ro/a"), EACCES);
}

static void assert_remedy(enum file_op op, const struct file_facts *object, const char *expected)
{
    struct file_verdict verdict = file_check(&policy, op, object);
    AUTO_FREE char *remedy = file_remedy(&policy, op, object, &verdict);
    assert_string_equal(remedy ? remedy : "none", expected);
}

static void test_remedies(void **state)
{
    (void)state;
    assert_remedy(FILE_OP_READ, FILE_AT("/opt/my sdk"), "--read '/opt/my sdk'");
    assert_remedy(FILE_OP_CREATE, FILE_AT("/ro/x"), "--write /ro/x");
    assert_remedy(FILE_OP_CONNECT, FILE_AT("/run/x"), "--net unix:/run/x");
    assert_remedy(FILE_OP_WRITE, FILE_AT("/w/.vscode/x"), "--unprotect .vscode");
    assert_remedy(FILE_OP_WRITE, OBJECT("/w/x", .has_other_links = true), "--unprotect hard-links");
    assert_remedy(FILE_OP_READ, FILE_AT("/w/conf/prod/key"), "remove the rule at p.yaml:3");
    assert_remedy(FILE_OP_READ, FILE_AT("/w/a.pem"), "remove the option --deny '**/*.pem'");
    assert_remedy(FILE_OP_WRITE, FILE_AT("/w/.vscode/log"), "none");
    assert_remedy(FILE_OP_READ, FILE_AT("/proc/1/environ"), "none");
    assert_remedy(FILE_OP_READ, DEVICE("/w/disk"), "none");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_the_star_is_special),
        cmocka_unit_test(test_patterns_match_whole_names_at_the_right_depth),
        cmocka_unit_test(test_restrictions_beat_grants_at_any_depth),
        cmocka_unit_test(test_public_shared_and_listed_places),
        cmocka_unit_test(test_devices_sockets_and_hard_links_need_their_own_rights),
        cmocka_unit_test(test_names_that_lead_to_a_restriction_cannot_be_swapped),
        cmocka_unit_test(test_a_move_never_sheds_a_restriction),
        cmocka_unit_test(test_an_allowed_move_changes_no_right_beneath_it),
        cmocka_unit_test(test_a_link_never_gains_a_right),
        cmocka_unit_test(test_remedies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
