#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "engine/landlock/abi.h"
#include "init/filter.h"

#define CALL(name, ...) (&(struct seccomp_data){.nr = SYS_##name, .args = {__VA_ARGS__}})

static const struct init old = {.options.abi = ABI_MOVES, .mediates_sockets = true};
static const struct init new = {.options.abi = ABI_UNIX_PATHS};

static enum call_action action_for(const struct init *sandbox, const struct seccomp_data *call)
{
    const struct call_rule *rule = filter_find_rule(sandbox, call);
    return rule ? rule->action : CALL_ALLOW;
}

/* The compiled filter looks no further than a call's first group of rules. */
static void test_the_rules_for_a_call_stand_together(void **state)
{
    (void)state;
    for (size_t i = 1; i < filter_rule_count; i++) {
        if (filter_rules[i].number == filter_rules[i - 1].number)
            continue;
        for (size_t earlier = 0; earlier < i; earlier++)
            assert_int_not_equal(filter_rules[earlier].number, filter_rules[i].number);
    }
}

static void test_only_four_families_have_sockets(void **state)
{
    (void)state;
    for (uint64_t family = 0; family < 256; family++) {
        bool is_allowed =
            family == AF_UNIX || family == AF_INET || family == AF_INET6 || family == AF_NETLINK;
        assert_int_equal(action_for(&new, CALL(socket, family, SOCK_DGRAM | SOCK_CLOEXEC, 0)) !=
                             CALL_REFUSE,
                         is_allowed);
    }
    assert_int_equal(action_for(&new, CALL(socket, AF_INET, SOCK_RAW, 0)), CALL_REFUSE);
    assert_int_equal(action_for(&new, CALL(socketpair, AF_TIPC, SOCK_STREAM, 0)), CALL_REFUSE);
}

static void test_high_bits_count_as_the_kernel_counts_them(void **state)
{
    (void)state;
    uint64_t high = 1ULL << 32;
    assert_int_equal(action_for(&old, CALL(ioctl, 0, TIOCSTI | high)), CALL_REFUSE);
    assert_int_equal(action_for(&old, CALL(kill, high, 9)), CALL_SIGNAL_GROUP);
    assert_int_equal(action_for(&old, CALL(sendto, 3, 1, 1, 0, high, 16)), CALL_USE_SOCKET);
    assert_int_equal(action_for(&old, CALL(sendto, 3, 1, 1, 0, 0, 0)), CALL_ALLOW);
}

static void test_what_landlock_holds_is_left_to_it(void **state)
{
    (void)state;
    assert_int_equal(action_for(&old, CALL(connect, 3)), CALL_USE_SOCKET);
    assert_int_equal(action_for(&new, CALL(connect, 3)), CALL_ALLOW);
    assert_int_equal(action_for(&new, CALL(kill, 0, 9)), CALL_ALLOW);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_rules_for_a_call_stand_together),
        cmocka_unit_test(test_only_four_families_have_sockets),
        cmocka_unit_test(test_high_bits_count_as_the_kernel_counts_them),
        cmocka_unit_test(test_what_landlock_holds_is_left_to_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
