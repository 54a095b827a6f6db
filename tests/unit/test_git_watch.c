/* What git_watch says of indexes that real git wrote. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "base/buffer.h"
#include "base/path.h"
#include "base/tree.h"
#include "workspace/git/watch.h"

static const char functions[] =
    "repo() { git init -q $FORMAT \"$1\"; git -C \"$1\" commit -q --allow-empty -m a; };"
    "add() { git add \"$@\" 2>/dev/null; };"
    "link() { git update-index --add --cacheinfo \"160000,$(git rev-parse HEAD),$1\"; };"
    "fill() { seq -f \"100644 $(git hash-object -w /dev/null)\tdir/file%g\" $1 |"
    "  git update-index --index-info; };";

static void run(const char *directory, const char *script)
{
    AUTO_FREE char *line = xasprintf("set -e; cd %s; %s %s", directory, functions, script);
    assert_int_equal(system(line), 0); /* NOLINT(cert-env33-c): the scripts are this file's own */
}

/* A file's time has the clock's coarse steps, and what came before the run must be older. */
static void wait_for_next_tick(void)
{
    struct timespec now;
    struct timespec coarse;
    clock_gettime(CLOCK_REALTIME, &now);
    do
        clock_gettime(CLOCK_REALTIME_COARSE, &coarse);
    while (coarse.tv_sec < now.tv_sec ||
           (coarse.tv_sec == now.tv_sec && coarse.tv_nsec <= now.tv_nsec));
}

/* The targets come each with a space after it. The directory "module" counts as protected. */
static void expect(const char *before, const char *task, const char *targets)
{
    char top[] = "/tmp/bpfsbx-watch-XXXXXX";
    assert_non_null(mkdtemp(top));
    run(top, "repo .");
    run(top, before);
    wait_for_next_tick();
    AUTO(policy_free) struct policy policy = {0};
    string_list_add(&policy.git_worktrees, top);
    *VECTOR_PUSH(&policy.git_worktrees) = path_join(top, "module");
    struct git_watch *watch = git_watch_start(&policy);
    run(top, task);
    AUTO(git_warnings_free) git_warnings warnings = git_watch_finish(watch);
    AUTO_BUFFER struct buffer found = {0};
    VECTOR_FOR_EACH (warning, &warnings)
        buffer_printf(&found, "%s ", path_below(top, warning->target));
    assert_int_equal(tree_remove(AT_FDCWD, top), 0);
    assert_string_equal(buffer_text(&found), targets);
}

static void test_each_format(void **state)
{
    (void)state;
    static const char *const formats[] = {
        "true",
        "touch a; git add -N a",
        "git update-index --index-version 4",
        "git update-index --split-index",
        "git config index.threads 3; git update-index --index-version 4",
    };
    static const char *const hashes[] = {"--object-format=sha256", "--object-format=sha1"};
    for (size_t hash = 0; hash < ARRAY_SIZE(hashes); hash++) {
        setenv("FORMAT", hashes[hash], 1);
        for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
            AUTO_FREE char *before = xasprintf("fill 200; repo old; add old; %s", formats[i]);
            expect(before, "repo dir/file5x; add dir/file5x", "dir/file5x ");
        }
    }
}

static void test_split_index(void **state)
{
    (void)state;
    const char *before = "fill 300; git update-index --split-index";
    expect(before, "repo dir/file99; link dir/file99", "dir/file99 ");
    expect(before, "repo a; add a; git update-index --split-index", "a ");
    expect(before, "repo a; add a; git update-index --split-index; git rm -qf --cached a", "");
}

static void test_what_was_there_before(void **state)
{
    (void)state;
    const char *commit = "touch a/f; cd a; add f; git commit -qm b; cd ..; add a";
    expect("repo a; add a", commit, "");
    expect("fill 9000; repo a; add a", commit, "");
    expect("repo a; add a", "git -C a config core.fsmonitor x", "a ");
    expect("repo a; add a", "touch a/.git/hooks/post-index-change", "a ");
    expect("repo a", "add a", "a ");
    expect("fill 9000; repo a", "add a", "a ");
    expect("repo module", "add module", "");
}

static void test_other_ways_in(void **state)
{
    (void)state;
    expect("link a", "repo a", "a ");
    expect("repo a; link b", "mv a b", "b ");
    expect("fill 9000; link a", "repo a; link b", "a ");
    expect("repo module; add module", "cd module; repo a; add a", "module/a ");
    expect("true", "repo a; link b", "");
}

static void test_an_index_that_cannot_be_checked(void **state)
{
    (void)state;
    expect("fill 9", "truncate -s 300 .git/index", ".git/index ");
    expect("fill 9", "truncate -s 1G .git/index", ".git/index ");
    expect("true", "rm .git/index; mkfifo .git/index", ".git/index ");
    expect("fill 9; git update-index --split-index", "rm .git/sharedindex.*", ".git/index ");
    expect("fill 9", "rm .git/index", "");
}

static size_t count_news(struct git_watch *watch, const char *top, const char *task)
{
    run(top, task);
    AUTO(git_warnings_free) git_warnings warnings = git_watch_check(watch);
    return warnings.count;
}

static void test_checks_while_tasks_run(void **state)
{
    (void)state;
    char top[] = "/tmp/bpfsbx-watch-XXXXXX";
    assert_non_null(mkdtemp(top));
    run(top, "repo .");
    AUTO(policy_free) struct policy policy = {0};
    string_list_add(&policy.git_worktrees, top);
    struct git_watch *watch = git_watch_start(&policy);
    assert_int_equal(count_news(watch, top, "link new"), 0);
    assert_int_equal(count_news(watch, top, "mkdir -p new/.git"), 1);
    assert_int_equal(count_news(watch, top, "true"), 0);
    assert_int_equal(count_news(watch, top, "mv .git/index away"), 0);
    assert_int_equal(count_news(watch, top, "mv away .git/index"), 1);
    AUTO(git_warnings_free) git_warnings warnings = git_watch_finish(watch);
    assert_int_equal(tree_remove(AT_FDCWD, top), 0);
    assert_int_equal(warnings.count, 1);
}

int main(void)
{
    clearenv();
    setenv("PATH", "/usr/bin:/bin", 1);
    setenv("GIT_CONFIG_NOSYSTEM", "1", 1);
    setenv("EMAIL", "dev@example.com", 1);
    setenv("GIT_AUTHOR_NAME", "Dev", 1);
    setenv("GIT_COMMITTER_NAME", "Dev", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_format),
        cmocka_unit_test(test_split_index),
        cmocka_unit_test(test_what_was_there_before),
        cmocka_unit_test(test_other_ways_in),
        cmocka_unit_test(test_checks_while_tasks_run),
        cmocka_unit_test(test_an_index_that_cannot_be_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
