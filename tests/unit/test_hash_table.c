#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/hash_table.h"

static void keys_keep_their_numbers_as_the_table_grows(void **state)
{
    (void)state;
    AUTO(hash_table_free) struct hash_table table = {0};
    assert_int_equal(hash_table_find(&table, "", 0), 0);
    for (int round = 0; round < 2; round++) {
        for (uint32_t key = 1; key <= 5000; key++)
            assert_int_equal(hash_table_add(&table, &key, sizeof(key)), key);
        assert_int_equal(table.entries.count, 5000);
    }
    assert_int_equal(hash_table_find(&table, &(uint32_t){77}, sizeof(uint32_t)), 77);
    hash_table_clear(&table);
    assert_int_equal(hash_table_find(&table, &(uint32_t){77}, sizeof(uint32_t)), 0);
    assert_int_equal(hash_table_add(&table, "abc", 2), 1);
    assert_int_equal(hash_table_add(&table, "abc", 3), 2);
    assert_string_equal(hash_table_key(&table, 1), "ab");
}

static void every_byte_the_length_and_the_secret_change_the_hash(void **state)
{
    (void)state;
    AUTO(hash_table_free) struct hash_table table = {0};
    AUTO(hash_table_free) struct hash_table hashes = {0};
    for (size_t length = 0; length < 32; length++) {
        for (size_t at = 0; at <= length; at++) {
            char key[32] = {0};
            key[at] = 1;
            hash_table_add(&table, key, length);
        }
    }
    VECTOR_FOR_EACH (entry, &table.entries)
        hash_table_add(&hashes, &entry->hash, sizeof(entry->hash));
    assert_int_equal(table.entries.count, 32 * 33 / 2);
    /* A few 32-bit hashes may be equal by chance. */
    assert_true(hashes.entries.count > table.entries.count * 9 / 10);
    assert_int_not_equal(table.secret, hashes.secret);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_keep_their_numbers_as_the_table_grows),
        cmocka_unit_test(every_byte_the_length_and_the_secret_change_the_hash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
