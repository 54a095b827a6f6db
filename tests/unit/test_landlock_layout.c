#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <string.h>

#include "base/buffer.h"
#include "base/path.h"
#include "base/tree.h"
#include "engine/landlock/abi.h"
#include "engine/landlock/assess.h"
#include "engine/landlock/layout.h"

#define WRITABLE (FILE_READ | FILE_WRITE)

static char top[] = "/tmp/bpfsbx-test-XXXXXX";
static const struct account user = {.uid = 4000};

static int make_tree(void **state)
{
    (void)state;
    static const char *const directories[] = {"w/a/b", "w/a-b", "w/modules", "etc/ssh", "closed"};
    static const char *const files[] = {"w/a/b/.env",  "w/.env",      "w/modules/.env",
                                        "etc/ssh/key", "etc/ssh/own", "closed/file"};
    AUTO_CLOSE int fd = mkdtemp(top) ? open(top, O_PATH) : -1;
    for (size_t i = 0; i < ARRAY_SIZE(directories); i++)
        close(tree_make(fd, directories[i], 0700));
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        if (mknodat(fd, files[i], S_IFREG | 0600, 0) < 0)
            return -1;
    return linkat(fd, "closed/file", fd, "closed/link", 0);
}

static int remove_tree(void **state)
{
    (void)state;
    return tree_remove(AT_FDCWD, top);
}

static struct file_rule *add(struct policy *policy, uint32_t effects, const char *path,
                             const char *name)
{
    struct file_rule *rule = VECTOR_PUSH(&policy->files);
    *rule = (struct file_rule){
        .effects = effects,
        .pattern = {path_join(top, path), name ? xstrdup(name) : NULL, name != NULL},
        .origin.text = xasprintf("p.yaml:%zu", policy->files.count),
    };
    return rule;
}

static void assert_guards(const struct policy *policy, const char *expected)
{
    AUTO(layout_free) struct layout layout;
    layout_build(policy, &user, &layout);
    AUTO_BUFFER struct buffer found = {0};
    VECTOR_FOR_EACH (guard, &layout.guards)
        buffer_printf(&found, "%c:%s ", "MRPE"[guard->kind], path_below(top, guard->path));
    assert_string_equal(buffer_text(&found), expected);
}

static void assert_unenforceable(const struct policy *policy, const char *expected_origins)
{
    AUTO(assessment_free)
    struct assessment assessment = landlock_assess(policy, ABI_MOVES, false);
    AUTO_BUFFER struct buffer found = {0};
    VECTOR_FOR_EACH (line, &assessment.unenforceable)
        buffer_add(&found, *line, strcspn(*line, "("));
    assert_string_equal(buffer_text(&found), expected_origins);
}

static void test_a_restriction_outside_the_grants_needs_nothing(void **state)
{
    (void)state;
    AUTO(policy_free) struct policy policy = {0};
    add(&policy, WRITABLE, "w", NULL);
    add(&policy, FILE_READ, "etc", NULL);
    add(&policy, FILE_DENY, "closed/absent", NULL);
    add(&policy, FILE_DENY, "closed", "*.pem");
    add(&policy, FILE_DENY_WRITE, "etc/absent", NULL);
    assert_guards(&policy, "");
    assert_unenforceable(&policy, "");
}

static void test_what_a_mount_cannot_cover_is_unenforceable(void **state)
{
    (void)state;
    AUTO(policy_free) struct policy policy = {0};
    add(&policy, WRITABLE, "w", NULL);
    add(&policy, FILE_DENY, "w/a", NULL);
    add(&policy, FILE_DENY, "w/absent", NULL);
    add(&policy, FILE_DENY_WRITE, "w", ".env");
    add(&policy, FILE_DENY, "closed/file", NULL);
    add(&policy, FILE_DENY_WRITE, "w/.vscode", NULL)->origin.is_base = true;
    assert_unenforceable(&policy, "p.yaml:3 p.yaml:4 p.yaml:5 ");
}

static void test_a_pattern_grant_is_unenforceable_unless_another_covers_it(void **state)
{
    (void)state;
    AUTO(policy_free) struct policy policy = {0};
    add(&policy, FILE_READ, "w", NULL);
    add(&policy, FILE_READ, "w/a", "*.txt");
    add(&policy, WRITABLE, "w/a", "*.log");
    assert_unenforceable(&policy, "p.yaml:3 ");
}

static void test_a_restriction_above_a_grant_covers_it(void **state)
{
    (void)state;
    AUTO(policy_free) struct policy policy = {0};
    add(&policy, WRITABLE, "w/a/b", NULL);
    add(&policy, FILE_DENY_WRITE, "w/a", NULL);
    add(&policy, FILE_DENY_WRITE, "w/a-b", NULL);
    assert_guards(&policy, "R:w/a ");
}

static void test_only_a_stronger_guard_is_kept_beneath_another(void **state)
{
    (void)state;
    AUTO(policy_free) struct policy policy = {0};
    add(&policy, WRITABLE, "w", NULL);
    add(&policy, FILE_DENY_WRITE, "w/a/b/.env", NULL);
    add(&policy, FILE_FIXED, "w/a-b", NULL);
    add(&policy, FILE_DENY, "w/a/b", NULL);
    add(&policy, FILE_FIXED, "w/a", NULL);
    add(&policy, FILE_DENY_WRITE, "w/a", NULL);
    assert_guards(&policy, "R:w/a M:w/a/b P:w/a-b ");
}

static void test_a_pattern_covers_its_present_matches_but_the_excepted(void **state)
{
    (void)state;
    AUTO(policy_free) struct policy policy = {0};
    add(&policy, WRITABLE, "w", NULL);
    struct file_rule *rule = add(&policy, FILE_DENY, "w", ".env");
    VECTOR_PUSH(&rule->except)->path = path_join(top, "w/modules");
    assert_guards(&policy, "M:w/.env M:w/a/b/.env ");
}

static void test_a_grant_opens_only_its_own_part_of_a_hidden_directory(void **state)
{
    (void)state;
    AUTO(policy_free) struct policy policy = {0};
    add(&policy, FILE_READ_PUBLIC, "etc", NULL);
    add(&policy, FILE_HIDE, "etc/ssh", NULL)->origin.is_base = true;
    assert_guards(&policy, "M:etc/ssh ");
    add(&policy, FILE_READ, "etc/ssh/own", NULL);
    assert_guards(&policy, "M:etc/ssh/key ");
}

static void test_a_write_that_a_private_directory_would_swallow_is_unenforceable(void **state)
{
    (void)state;
    AUTO(policy_free) struct policy policy = {0};
    add(&policy, FILE_SHARED, "w", NULL)->origin.is_base = true;
    add(&policy, WRITABLE, "w/a", NULL);
    add(&policy, WRITABLE, "w/a/new", NULL);
    add(&policy, WRITABLE, "w/new", NULL);
    assert_unenforceable(&policy, "p.yaml:4 ");
}

static void test_audit_holds_no_rule_and_says_so(void **state)
{
    (void)state;
    AUTO(policy_free) struct policy policy = {0};
    add(&policy, WRITABLE, "w", "*.log");
    AUTO(assessment_free)
    struct assessment assessment = landlock_assess(&policy, ABI_MOVES, true);
    assert_int_equal(assessment.unenforceable.count, 0);
    assert_int_equal(assessment.gaps.count, 1);
    assert_non_null(strstr(assessment.gaps.items[0], "only TCP and UDP are audited"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_restriction_outside_the_grants_needs_nothing),
        cmocka_unit_test(test_what_a_mount_cannot_cover_is_unenforceable),
        cmocka_unit_test(test_a_pattern_grant_is_unenforceable_unless_another_covers_it),
        cmocka_unit_test(test_a_restriction_above_a_grant_covers_it),
        cmocka_unit_test(test_only_a_stronger_guard_is_kept_beneath_another),
        cmocka_unit_test(test_a_pattern_covers_its_present_matches_but_the_excepted),
        cmocka_unit_test(test_a_grant_opens_only_its_own_part_of_a_hidden_directory),
        cmocka_unit_test(test_a_write_that_a_private_directory_would_swallow_is_unenforceable),
        cmocka_unit_test(test_audit_holds_no_rule_and_says_so),
    };
    return cmocka_run_group_tests(tests, make_tree, remove_tree);
}
