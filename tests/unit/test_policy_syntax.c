#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/cleanup.h"
#include "base/suggest.h"
#include "policy/document.h"
#include "policy/quantity.h"
#include "workspace/git/files.h"

static void test_a_document_knows_its_lines(void **state)
{
    (void)state;
    const char *text =
        "\xef\xbb\xbf---\r\none: x\r\nmany:\r\n  - a\r\n  - 'null'\r\nnone:\r\n---\r\n";
    struct error error;
    AUTO(node_free) struct node root = {0};
    assert_int_equal(document_parse("f", text, strlen(text), &root, &error), 0);
    assert_int_equal(node_item_count(node_get(&root, "one")), 1);
    assert_int_equal(node_item_count(node_get(&root, "none")), 0);
    assert_int_equal(node_item_count(node_get(&root, "absent")), 0);
    const struct node *item = node_item(node_get(&root, "many"), 1);
    assert_false(node_is_empty(item));
    assert_int_equal(node_error(item, &error, "bad"), -EINVAL);
    assert_string_equal(error.text, "f:5:5: bad");
}

static void test_bad_documents(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a: 1\nb: 2\na: 3", "f:3:1: the key \"a\" is repeated; merge it with the one on line 1"},
        {"a: &x 1", "f:1:4: anchors, aliases and tags"},
        {"a: *x", "f:1:4: anchors, aliases and tags"},
        {"a: !!str 1", "f:1:4: anchors, aliases and tags"},
        {"a: [**/.env]", "in quotes"},
        {"a:\n\t- b", "not tabs"},
        {"a: 1\n---\nb: 2", "f:3:1: a second document"},
        {"a: \"b\\0c\"", "NUL"},
        {"a: 1\nb: \xff", "f:2:4: invalid leading UTF-8"},
        {"```yaml\na: 1\n```", "remove the ``` lines"},
        {"[a]: 1", "a key must be a word"},
        {"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]", "f:1:33: nested"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct error error = {0};
        AUTO(node_free) struct node root = {0};
        if (!document_parse("f", cases[i][0], strlen(cases[i][0]), &root, &error) ||
            !strstr(error.text, cases[i][1]))
            fail_msg("\"%s\" gave \"%s\"", cases[i][0], error.text);
    }
}

static void test_quantities(void **state)
{
    (void)state;
    static const uint64_t bad = UINT64_MAX;
    const struct {
        int (*parse)(const char *, uint64_t *, struct error *);
        const char *text;
        uint64_t value;
    } cases[] = {
        {quantity_parse_duration, "90", 90000},
        {quantity_parse_duration, "1.5s", 1500},
        {quantity_parse_duration, "250ms", 250},
        {quantity_parse_duration, "1h30m", 5400000},
        {quantity_parse_duration, "10 minutes", 600000},
        {quantity_parse_duration, "0", 0},
        {quantity_parse_duration, "1h30", bad},
        {quantity_parse_duration, "1 2m", bad},
        {quantity_parse_duration, "0.1ms", bad},
        {quantity_parse_duration, "-1", bad},
        {quantity_parse_duration, "99999999999999999999d", bad},
        {quantity_parse_size, "2G", 2ULL << 30},
        {quantity_parse_size, "1.5 GiB", 3ULL << 29},
        {quantity_parse_size, "512mb", 512ULL << 20},
        {quantity_parse_size, "512", bad},
        {quantity_parse_size, "1,5G", bad},
        {quantity_parse_count, "512", 512},
        {quantity_parse_count, "512.0", 512},
        {quantity_parse_count, "0", bad},
        {quantity_parse_count, "1.000", bad},
        {quantity_parse_cpus, "0.29", 290},
        {quantity_parse_cpus, "nan", bad},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct error error;
        uint64_t value = bad;
        int result = cases[i].parse(cases[i].text, &value, &error);
        if (value != cases[i].value || (result != 0) != (value == bad))
            fail_msg("\"%s\" gave %ju", cases[i].text, (uintmax_t)value);
    }
}

static void test_suggestions(void **state)
{
    (void)state;
    static const char *const keys[] = {"read", "write", "deny", "deny-write", NULL};
    assert_string_equal(suggest_nearest("raed", keys), "read");
    assert_string_equal(suggest_nearest("deny_write", keys), "deny-write");
    assert_string_equal(suggest_nearest("READONLY", keys), "read");
    AUTO_FREE char *all = suggest_choice("mount", keys);
    assert_string_equal(all, "use one of: read, write, deny, deny-write");
}

static void test_git_configuration(void **state)
{
    (void)state;
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_config_parse("[user]\n name = Old\n# name = No\n[User] Name = \" A \\\"#\" B  ; note\r\n"
                     "[core]\n\tbare\n\thooksPath = a\\\n/b\n[user \"other\"]\nname = No\n"
                     "[includeIf \"gitdir:~/A]/\"]\npath = x\\",
                     &settings);
    assert_string_equal(git_config_get(&settings, "user.name"), " A \"# B");
    assert_string_equal(git_config_get(&settings, "core.hookspath"), "a/b");
    const struct git_setting *last = &settings.items[settings.count - 1];
    assert_true(git_setting_is_include(last));
    assert_string_equal(last->subsection, "gitdir:~/A]/");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_document_knows_its_lines),
        cmocka_unit_test(test_bad_documents),
        cmocka_unit_test(test_quantities),
        cmocka_unit_test(test_suggestions),
        cmocka_unit_test(test_git_configuration),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
