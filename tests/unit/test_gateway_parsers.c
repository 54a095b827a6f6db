#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "gateway/client_hello.h"
#include "gateway/dns_message.h"
#include "policy/request_path.h"

static void add16(struct buffer *out, size_t value)
{
    buffer_add(out, (uint8_t[]){(uint8_t)(value >> 8), (uint8_t)value}, 2);
}

static void add_server_name(struct buffer *out, const char *name, size_t length)
{
    add16(out, 0);
    add16(out, length + 5);
    add16(out, length + 3);
    buffer_add_char(out, 0);
    add16(out, length);
    buffer_add(out, name, length);
}

static struct buffer make_hello(const struct buffer *extensions)
{
    static const uint8_t start[] = {3, 3, [34] = 0, 0, 2, 0x13, 1, 1, 0};
    size_t size = sizeof(start) + 2 + extensions->length;
    struct buffer hello = {0};
    buffer_add(&hello, "\x16\x03\x01", 3);
    add16(&hello, size + 4);
    add16(&hello, 0x100);
    add16(&hello, size);
    buffer_add(&hello, start, sizeof(start));
    add16(&hello, extensions->length);
    buffer_add(&hello, extensions->data, extensions->length);
    return hello;
}

static enum hello_status parse_with(const struct buffer *extensions, char *name)
{
    AUTO_BUFFER struct buffer hello = make_hello(extensions);
    for (size_t cut = 0; cut < hello.length; cut++)
        assert_int_equal(client_hello_parse((uint8_t *)hello.data, cut, name), HELLO_INCOMPLETE);
    return client_hello_parse((uint8_t *)hello.data, hello.length, name);
}

static void a_hello_has_one_plain_name_or_none(void **state)
{
    (void)state;
    char name[HOST_NAME_SIZE];
    AUTO_BUFFER struct buffer extensions = {0};
    assert_int_equal(parse_with(&extensions, name), HELLO_COMPLETE);
    assert_string_equal(name, "");
    add_server_name(&extensions, "A.Test.", 7);
    assert_int_equal(parse_with(&extensions, name), HELLO_COMPLETE);
    assert_string_equal(name, "a.test");
    add_server_name(&extensions, "b.test", 6);
    assert_int_equal(parse_with(&extensions, name), HELLO_MALFORMED);

    buffer_free(&extensions);
    add_server_name(&extensions, "a.test\0b.test", 13);
    assert_int_equal(parse_with(&extensions, name), HELLO_MALFORMED);
}

static int parse_name(const char *labels, size_t length, struct dns_query *query)
{
    AUTO_BUFFER struct buffer message = {0};
    buffer_add(&message, (uint8_t[12]){[5] = 1}, 12);
    buffer_add(&message, labels, length);
    buffer_add(&message, "\0\0\1\0\1", 5);
    return dns_parse_query((uint8_t *)message.data, message.length, query);
}

static void a_dot_inside_a_label_makes_no_host_name(void **state)
{
    (void)state;
    struct dns_query query;
    assert_int_equal(parse_name("\6a.test", 7, &query), ns_r_noerror);
    assert_false(query.is_host_name);
    assert_string_equal(query.name, "a\\046test");
}

static void the_longest_name_fits_even_when_all_escaped(void **state)
{
    (void)state;
    char labels[256];
    memset(labels, 63, sizeof(labels));
    struct dns_query query;
    assert_int_equal(parse_name(labels, 256, &query), ns_r_formerr);
    labels[192] = 61;
    assert_int_equal(parse_name(labels, 254, &query), ns_r_noerror);
    assert_int_equal(strlen(query.name), 250 * 4 + 3);
}

static void patterns_match_whole_segments(void **state)
{
    (void)state;
    static const struct {
        const char *pattern;
        const char *path;
        bool matches;
    } cases[] = {
        {"/", "/", true},
        {"/", "/a", false},
        {"/*", "/", false},
        {"/*", "/a/b", false},
        {"/**", "/", true},
        {"/a/**", "/a", true},
        {"/a/**", "/ab", false},
        {"/**/a/b", "/a/a/b", true},
        {"/**/a/**/b", "/x/a/y/z/b", true},
        {"/**/a/**/b", "/x/a/b/c", false},
        {"/*/x", "/a%2Fb/x", false},
        {"/**/x", "/a%2Fb/x", true},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        if (request_path_matches(cases[i].pattern, cases[i].path, strlen(cases[i].path)) !=
            cases[i].matches)
            fail_msg("%s against %s", cases[i].path, cases[i].pattern);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hello_has_one_plain_name_or_none),
        cmocka_unit_test(a_dot_inside_a_label_makes_no_host_name),
        cmocka_unit_test(the_longest_name_fits_even_when_all_escaped),
        cmocka_unit_test(patterns_match_whole_segments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
