#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/cleanup.h"
#include "host/config.h"
#include "policy/file_verdict.h"

static const char example[] = "version: 1\n"
                              "log: /srv/made-up/decisions.jsonl\n"
                              "log-rotate: {size: 2M, keep: 3}\n"
                              "scopes:\n"
                              "  - name: jobs\n"
                              "    match: {cgroup: ci.slice/}\n"
                              "    exempt: [{unit: cache}, {user: root}]\n"
                              "    mode: enforce\n"
                              "    workspace: /\n"
                              "  - {name: everyone, match: {all: true}, mode: audit}\n";

static int load(const char *text, size_t length, struct host_config *config, struct error *error)
{
    char path[] = "/tmp/bpfsbx-host-XXXXXX";
    AUTO_CLOSE int fd = mkstemp(path);
    assert_int_equal(write(fd, text, length), length);
    int result = host_config_load(path, NULL, config, error);
    unlink(path);
    return result;
}

static int write_error(const struct host_scope *scope, const char *path)
{
    return file_check(&scope->policy, FILE_OP_WRITE, &(struct file_facts){.path = path}).error;
}

static void scopes_are_read_and_guard_the_log(void **state)
{
    (void)state;
    struct error error;
    AUTO(host_config_free) struct host_config config = {0};
    assert_int_equal(load(example, strlen(example), &config, &error), 0);
    assert_int_equal(config.scopes.count, 2);
    const struct host_scope *jobs = &config.scopes.items[0];
    const struct host_scope *everyone = &config.scopes.items[1];
    assert_string_equal(jobs->match.text, "/ci.slice");
    assert_string_equal(jobs->exempt.items[0].text, "cache.service");
    assert_true(!jobs->audit && everyone->audit);

    assert_int_equal(write_error(jobs, "/srv/made-up/other"), 0);
    assert_int_equal(write_error(jobs, "/srv/made-up/decisions.jsonl"), EACCES);
    assert_int_equal(write_error(jobs, "/srv/made-up/decisions.jsonl.3"), EACCES);
    assert_null(everyone->policy.workspace);
    assert_int_equal(write_error(everyone, "/srv/made-up/other"), EACCES);
}

static void a_cut_file_loads_whole_or_not_at_all(void **state)
{
    (void)state;
    for (size_t length = 0; length < strlen(example); length++) {
        struct error error = {""};
        AUTO(host_config_free) struct host_config config = {0};
        if (load(example, length, &config, &error))
            assert_true(error.text[0] && !config.scopes.count && !config.log_path);
        VECTOR_FOR_EACH (scope, &config.scopes)
            assert_true(scope->name && scope->policy.files.count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scopes_are_read_and_guard_the_log),
        cmocka_unit_test(a_cut_file_loads_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
