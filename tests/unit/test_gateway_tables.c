#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/address.h"
#include "gateway/name_table.h"
#include "gateway/proxy.h"
#include "log/protocol.h"
#include "sandbox/gateway/routes.h"

static void addresses_have_the_kind_of_where_they_lead(void **state)
{
    (void)state;
    static const char *const of_kind[][10] = {
        [ADDRESS_PUBLIC] = {"203.0.113.1", "172.32.0.1", "100.128.0.1", "2001:db8::1",
                            "64:ff9b::203.0.113.1"},
        [ADDRESS_PRIVATE] = {"10.1.1.1", "172.31.255.255", "192.168.0.1", "100.64.0.1", "fd00::1",
                             "2002:a01:101::1"},
        [ADDRESS_LOOPBACK] = {"127.200.0.1", "0.0.0.0", "::", "::1", "::ffff:127.0.0.1",
                              "::127.0.0.1", "64:ff9b::127.0.0.1"},
        [ADDRESS_LINK_LOCAL] = {"169.254.77.1", "febf::1", "64:ff9b::169.254.77.1"},
        [ADDRESS_NOT_UNICAST] = {"224.0.0.1", "255.255.255.255", "ff02::1"},
    };
    for (size_t kind = 0; kind < ARRAY_SIZE(of_kind); kind++) {
        for (const char *const *text = of_kind[kind]; *text; text++) {
            struct in6_addr address;
            if (!address_parse(*text, &address) || address_kind_of(&address) != kind)
                fail_msg("%s", *text);
        }
    }
}

static void no_proxy_covers_whole_labels(void **state)
{
    (void)state;
    struct proxy proxy = {.host = "p", .bypassed = "10.0.0.0/8,A.test, *.b.test,.,c.test:22"};
    assert_false(proxy_applies(&proxy, "a.test", 443));
    assert_false(proxy_applies(&proxy, "x.a.test", 443));
    assert_false(proxy_applies(&proxy, "x.b.test", 443));
    assert_false(proxy_applies(&proxy, "c.test", 22));
    assert_true(proxy_applies(&proxy, "c.test", 443));
    assert_true(proxy_applies(&proxy, "xa.test", 443));
    proxy.bypassed = "*";
    assert_false(proxy_applies(&proxy, "xa.test", 443));
}

static void a_full_name_table_keeps_its_names(void **state)
{
    (void)state;
    static struct hash_table table;
    for (uint32_t index = 1; index < ROUTE_FIRST_HOSTS_INDEX; index++) {
        AUTO_FREE char *name = xasprintf("n%u.test", index);
        assert_int_equal(name_table_index(&table, name), index);
    }
    assert_int_equal(name_table_index(&table, "one-more.test"), 0);
    assert_int_equal(name_table_index(&table, "n7.test"), 7);
    assert_string_equal(name_table_name(&table, 7), "n7.test");
    assert_null(name_table_name(&table, 0));
    assert_null(name_table_name(&table, ROUTE_FIRST_HOSTS_INDEX));
}

static void the_hosts_file_is_read_as_libc_reads_it(void **state)
{
    (void)state;
    AUTO(host_list_free) host_list hosts = {0};
    hosts_parse("# 192.0.2.9 no\n\n192.0.2.1\tA.test b#c\r\nbad x\n192.0.2.2\n::1 d", &hosts);
    assert_int_equal(hosts.count, 3);
    assert_string_equal(hosts.items[0].name, "a.test");
    assert_string_equal(hosts.items[1].name, "b");
    assert_true(IN6_IS_ADDR_LOOPBACK(&hosts.items[2].address));
}

static void the_launcher_takes_only_sound_network_decisions(void **state)
{
    (void)state;
    for (enum op op = 0; op < OP_COUNT; op++) {
        AUTO_BUFFER struct buffer bytes = {0};
        size_t mark = message_begin(&bytes, GATEWAY_DECISION);
        decision_write(&bytes, &(struct decision){.op = op, .target = "t", .rule = "r"});
        message_end(&bytes, mark);
        struct cursor stream = fields_open(&bytes);
        struct cursor message;
        struct decision decision;
        assert_true(message_next(&stream, &(uint16_t){0}, &message) == 0);
        for (size_t cut = 0; cut < message.left; cut++)
            assert_false(
                gateway_decision_read(&(struct cursor){.at = message.at, .left = cut}, &decision));
        assert_int_equal(gateway_decision_read(&message, &decision),
                         op == OP_DNS || op == OP_CONNECT || op == OP_HTTP);
    }
}

static void the_gateway_cannot_attribute_a_decision_to_a_task(void **state)
{
    (void)state;
    struct decision sent = {.op = OP_DNS,
                            .target = "t",
                            .other = "o",
                            .protocol = "p",
                            .rule = "r",
                            .pid = 1,
                            .uid = 1,
                            .comm = "c"};
    AUTO_BUFFER struct buffer bytes = {0};
    decision_write(&bytes, &sent);
    sent.rule = NULL;
    decision_write(&bytes, &sent);
    struct cursor bodies = fields_open(&bytes);
    struct decision taken;
    assert_true(gateway_decision_read(&bodies, &taken));
    assert_false(taken.pid || taken.uid || taken.comm || taken.other || taken.protocol);
    assert_false(gateway_decision_read(&bodies, &taken));
}

static void a_denied_name_needs_the_gateway_once_an_address_is_allowed(void **state)
{
    (void)state;
    struct name_rule name = {.deny = true};
    struct address_rule address = {.deny = true};
    struct policy policy = {.names = {.items = &name, .count = 1},
                            .addresses = {.items = &address, .count = 1}};
    assert_false(gateway_is_needed(&policy, false));
    address.deny = false;
    assert_true(gateway_is_needed(&policy, false));
    policy.names.count = 0;
    assert_false(gateway_is_needed(&policy, false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_have_the_kind_of_where_they_lead),
        cmocka_unit_test(no_proxy_covers_whole_labels),
        cmocka_unit_test(a_full_name_table_keeps_its_names),
        cmocka_unit_test(the_hosts_file_is_read_as_libc_reads_it),
        cmocka_unit_test(the_launcher_takes_only_sound_network_decisions),
        cmocka_unit_test(the_gateway_cannot_attribute_a_decision_to_a_task),
        cmocka_unit_test(a_denied_name_needs_the_gateway_once_an_address_is_allowed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
