#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <arpa/inet.h>
#include <string.h>

#include "base/cleanup.h"
#include "policy/destination.h"
#include "policy/listing.h"
#include "policy/net_verdict.h"
#include "policy/read/net_rules.h"
#include "policy/read/request_rule.h"

static void add(struct policy_builder *builder, const char *text, bool deny)
{
    struct error error;
    struct source source = {(char *)text, (char *)text, "/", false};
    if (net_rules_add(builder, &source, text, deny, &error))
        fail_msg("%s: %s", text, error.text);
}

static void test_destinations_are_read_as_meant(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"Example.COM.", "example.com:443"},
        {"HTTPS://example.com/", "example.com:443"},
        {"http://example.com:8080/", "http://example.com:8080"},
        {"tcp://db_1.example.com:5432", "db_1.example.com:5432"},
        {"*.example.com", "*.example.com:443"},
        {"192.0.2.1", "192.0.2.1"},
        {"http://192.0.2.1/", "192.0.2.1:80"},
        {"192.0.2.0/24:8000-8100", "192.0.2.0/24:8000-8100"},
        {"udp://192.0.2.0/25:53", "udp://192.0.2.0/25:53"},
        {"::ffff:192.0.2.0/120", "192.0.2.0/24"},
        {"2001:DB8::1", "[2001:db8::1]"},
        {"[2001:db8::]/32:443", "[2001:db8::]/32:443"},
        {"[2001:db8::/32]:443", "[2001:db8::]/32:443"},
        {"unix:@bus", "unix:@bus"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(builder_free) struct policy_builder builder = {0};
        add(&builder, cases[i][0], false);
        AUTO(listing_free) rule_listing listing = listing_of_policy(&builder.policy);
        assert_int_equal(listing.count, 1);
        assert_string_equal(listing.items[0].target, cases[i][1]);
    }
}

static void test_bad_destinations_name_the_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "not a host name"},
        {"a.example.com,b.example.com", "one destination"},
        {"*", "wildcard"},
        {"a.*.example.com", "wildcard"},
        {"b\303\274cher.example", "xn--"},
        {"example.com:", "not a port"},
        {"example.com:0", "not a port"},
        {"example.com:65536", "not a port"},
        {"192.0.2.1:90-80", "not a port"},
        {"example.com:80-90", "one port"},
        {"udp://example.com:53", "TCP only"},
        {"ftp://example.com", "scheme"},
        {"http://example.com:443", "TLS"},
        {"https://example.com/v1", "requests: [\"GET /v1/**\"]"},
        {"example.com/2", "requests"},
        {"https://me:secret@example.com", "password"},
        {"192.0.2", "not an address"},
        {"192.0.2.256", "not an address"},
        {"010.0.0.1", "not an address"},
        {"0x7f000001", "not an address"},
        {"192.0.2.1/24", "write 192.0.2.0/24"},
        {"192.0.2.0/33", "prefix length"},
        {"[2001:db8::1", "IPv6"},
        {"unix:@", "no name"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct destination destination;
        struct error error = {0};
        if (!destination_parse(cases[i][0], &destination, &error) ||
            !strstr(error.text, cases[i][1]))
            fail_msg("\"%s\" gave \"%s\"", cases[i][0], error.text);
    }
}

static bool reaches(const struct policy_builder *builder, enum net_protocol protocol,
                    const char *text, uint16_t port)
{
    struct in6_addr address;
    assert_int_equal(inet_pton(AF_INET6, text, &address), 1);
    return net_check_address(&builder->policy, protocol, &address, port).allowed;
}

static void test_addresses(void **state)
{
    (void)state;
    AUTO(builder_free) struct policy_builder builder = {0};
    add(&builder, "192.0.2.0/25:80-81", false);
    add(&builder, "udp://192.0.2.0/25", false);
    add(&builder, "192.0.2.13", true);
    add(&builder, "[::]/0:22", false);
    add(&builder, "localhost:5432", false);
    assert_true(reaches(&builder, NET_TCP, "::ffff:192.0.2.127", 81));
    assert_false(reaches(&builder, NET_TCP, "::ffff:192.0.2.128", 81));
    assert_false(reaches(&builder, NET_TCP, "::ffff:192.0.2.1", 82));
    assert_true(reaches(&builder, NET_UDP, "::ffff:192.0.2.12", 9));
    assert_false(reaches(&builder, NET_UDP, "::ffff:192.0.2.13", 9));
    assert_false(reaches(&builder, NET_TCP, "::ffff:192.0.2.13", 80));
    assert_true(reaches(&builder, NET_TCP, "2001:db8::1", 22));
    assert_false(reaches(&builder, NET_TCP, "::ffff:198.51.100.1", 22));
    assert_true(reaches(&builder, NET_TCP, "::1", 5432));
    assert_true(reaches(&builder, NET_TCP, "::ffff:127.0.0.1", 5432));
    assert_false(reaches(&builder, NET_UDP, "::1", 5432));
}

static void test_names(void **state)
{
    (void)state;
    AUTO(builder_free) struct policy_builder builder = {0};
    const struct policy *policy = &builder.policy;
    add(&builder, "*.example.com", false);
    add(&builder, "up.example.com", true);
    add(&builder, "web.example.com:443", true);
    add(&builder, "git.example.com:443", true);
    add(&builder, "git.example.com:22", false);
    add(&builder, "api.example.com", false);
    struct name_rule *inspected = &builder.policy.names.items[5];
    struct error error;
    assert_int_equal(request_parse("get /", VECTOR_PUSH(&inspected->requests), &error), 0);

    assert_true(net_check_name(policy, "a.b.example.com", 443).allowed);
    assert_false(net_check_name(policy, "a.example.com", 80).allowed);
    assert_false(net_check_name(policy, "example.com", 443).allowed);
    assert_false(net_check_name(policy, "badexample.com", 443).allowed);
    assert_false(net_check_name(policy, "up.example.com", 443).allowed);
    assert_false(net_check_name(policy, "web.example.com", 0).allowed);
    assert_true(net_check_name(policy, "git.example.com", 0).allowed);
    assert_ptr_equal(net_check_name(policy, "api.example.com", 443).name_rule, inspected);
    assert_string_equal(inspected->requests.items[0].method, "GET");
}

static void test_bad_requests(void **state)
{
    (void)state;
    static const char *const cases[] = {"/v1",         "GET",       "GET v1",  "GET /a?b=1",
                                        "GET /a/../b", "GET /a//b", "GET /a*", "GET /***",
                                        "GET /a b",    "GET,PUT /a"};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct request_rule rule;
        struct error error;
        assert_int_equal(request_parse(cases[i], &rule, &error), -EINVAL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_destinations_are_read_as_meant),
        cmocka_unit_test(test_bad_destinations_name_the_cause),
        cmocka_unit_test(test_addresses),
        cmocka_unit_test(test_names),
        cmocka_unit_test(test_bad_requests),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
