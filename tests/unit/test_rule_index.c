#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>

#include "base/buffer.h"
#include "policy/file_verdict.h"
#include "policy/rule_index.h"

enum {
    POLICIES = 200,
    PATHS = 200,
    MANY = 10000,
};

static size_t below(unsigned *seed, size_t limit)
{
    return (size_t)rand_r(seed) % limit;
}

/* Some of the names begin with others. */
static char *random_path(unsigned *seed)
{
    static const char *const names[] = {"a", "ab", "b", ".a"};
    struct buffer path = {0};
    for (size_t depth = below(seed, 5); depth; depth--)
        buffer_printf(&path, "/%s", names[below(seed, ARRAY_SIZE(names))]);
    if (!path.length)
        buffer_add_char(&path, '/');
    return buffer_take(&path);
}

static void add_random_rules(struct policy *policy, unsigned *seed, size_t count)
{
    while (count--) {
        struct file_rule *rule = VECTOR_PUSH(&policy->files);
        *rule = (struct file_rule){.effects = 1U << below(seed, 12)};
        rule->pattern.path = random_path(seed);
        rule->is_absolute = !below(seed, 4);
        if (!below(seed, 3)) {
            rule->pattern.name = xstrdup("a*");
            rule->pattern.any_depth = below(seed, 2);
        }
        if (rule->effects & (FILE_DENY | FILE_DENY_WRITE) && below(seed, 2))
            *VECTOR_PUSH(&rule->except) = (struct path_pattern){.path = random_path(seed)};
    }
}

static void test_it_changes_no_verdict_and_no_deciding_rule(void **state)
{
    (void)state;
    size_t allowed = 0;
    for (unsigned round = 0; round < POLICIES; round++) {
        unsigned seed = round;
        AUTO(policy_free) struct policy policy = {0};
        add_random_rules(&policy, &seed, below(&seed, 40));
        rule_index_build(&policy);
        add_random_rules(&policy, &seed, below(&seed, 3));
        struct policy unindexed = {.files = policy.files};
        for (size_t i = 0; i < PATHS; i++) {
            AUTO_FREE char *path = random_path(&seed);
            enum file_op op = below(&seed, FILE_OP_CONNECT + 1);
            struct file_facts facts = {.path = path, .is_own = below(&seed, 2)};
            struct file_verdict indexed = file_check(&policy, op, &facts);
            struct file_verdict plain = file_check(&unindexed, op, &facts);
            assert_int_equal(indexed.error, plain.error);
            assert_ptr_equal(indexed.rule, plain.rule);
            allowed += !indexed.error;
        }
    }
    assert_in_range(allowed, POLICIES * PATHS / 20, POLICIES * PATHS / 2);
}

static void count_visit(void *context, const struct file_rule *rule)
{
    (void)rule;
    ++*(size_t *)context;
}

static void test_rules_for_other_places_are_passed_over(void **state)
{
    (void)state;
    AUTO(policy_free) struct policy policy = {0};
    for (int i = 0; i < MANY; i++)
        *VECTOR_PUSH(&policy.files) = (struct file_rule){.pattern.path = xasprintf("/srv/%d", i)};
    rule_index_build(&policy);
    size_t visits = 0;
    rule_index_visit(&policy, "/srv/1234/file", count_visit, &visits);
    assert_int_equal(visits, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_it_changes_no_verdict_and_no_deciding_rule),
        cmocka_unit_test(test_rules_for_other_places_are_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
