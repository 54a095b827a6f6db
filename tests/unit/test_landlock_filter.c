/* The call tables, from which the seccomp filters are compiled. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "init/calls.h"

#define IS_BROKERED(conditions, name, ...)                                                         \
    (calls_find(conditions, &(struct seccomp_data){.nr = SYS_##name, .args = {__VA_ARGS__}}) !=    \
     NULL)

/* libseccomp does not keep the order of rules, so overlapping ones must give the same action. */
static void test_a_calls_rules_all_have_a_handler_or_none_has(void **state)
{
    (void)state;
    VECTOR(const struct call_rule *) rules = {0};
    for (const struct call_table *const *table = call_tables; *table; table++)
        for (size_t i = 0; i < (*table)->count; i++)
            *VECTOR_PUSH(&rules) = &(*table)->rules[i];
    VECTOR_FOR_EACH (one, &rules) {
        assert_true((*one)->handler || (*one)->error);
        VECTOR_FOR_EACH (other, &rules)
            if ((*other)->number == (*one)->number)
                assert_int_equal(!(*other)->handler, !(*one)->handler);
    }
    free(rules.items);
}

static void test_only_four_families_have_sockets_without_the_broker(void **state)
{
    (void)state;
    for (uint64_t family = AF_UNSPEC + 1; family < 256; family++) {
        bool is_known =
            family == AF_UNIX || family == AF_INET || family == AF_INET6 || family == AF_NETLINK;
        assert_int_equal(IS_BROKERED(0, socket, family, SOCK_STREAM | SOCK_CLOEXEC, 0), !is_known);
    }
    assert_true(IS_BROKERED(0, socket, AF_INET, SOCK_RAW, 0));
    assert_true(IS_BROKERED(0, socketpair, AF_TIPC, SOCK_STREAM, 0));
}

static void test_high_bits_count_as_the_kernel_counts_them(void **state)
{
    (void)state;
    uint64_t high = 1ULL << 32;
    assert_true(IS_BROKERED(0, ioctl, 0, TIOCSTI | high));
    assert_true(IS_BROKERED(0, kill, high, 9));
    assert_true(IS_BROKERED(0, sendto, 3, 1, 1, 0, high, 16));
    assert_false(IS_BROKERED(0, sendto, 3, 1, 1, 0, 0, 0));
}

static void test_what_landlock_and_namespaces_hold_is_left_to_them(void **state)
{
    (void)state;
    assert_false(IS_BROKERED(0, openat, 3, 1, O_RDONLY));
    assert_true(IS_BROKERED(WHEN_READS, openat, 3, 1, O_RDONLY));
    assert_true(IS_BROKERED(0, openat, 3, 1, O_RDONLY | O_TRUNC));
    assert_true(IS_BROKERED(0, openat, 3, 1, O_WRONLY));
    assert_false(IS_BROKERED(0, kill, 100, 9));
    assert_true(IS_BROKERED(WHEN_READS | WHEN_NO_NAMESPACES, kill, 100, 9));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_calls_rules_all_have_a_handler_or_none_has),
        cmocka_unit_test(test_only_four_families_have_sockets_without_the_broker),
        cmocka_unit_test(test_high_bits_count_as_the_kernel_counts_them),
        cmocka_unit_test(test_what_landlock_and_namespaces_hold_is_left_to_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
