/* Runs at build time: compiles the call tables with libseccomp, and prints the filters as C. */
#include <linux/filter.h>
#include <seccomp.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "init/calls.h"

enum {
    /* setxattrat(2). A call that is newer than the tables could do what they are meant to stop. */
    FIRST_UNKNOWN_CALL = 463,
    SEARCH_AS_TREE = 2,
};

/* libseccomp has no rule for a range of calls, so these go before what it makes. */
static const struct sock_filter refuse_unknown[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST_UNKNOWN_CALL, 0, 1),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
};

static void require(int result, const char *step, int number)
{
    if (result >= 0)
        return;
    (void)fprintf(stderr, "cannot %s %d: %s\n", step, number, strerror(-result));
    exit(EXIT_FAILURE);
}

static struct scmp_arg_cmp comparison_of(const struct call_test *test)
{
    if (test->comparison == COMPARE_MASKED)
        return SCMP_CMP(test->argument, SCMP_CMP_MASKED_EQ, test->mask, test->value);
    return SCMP_CMP(test->argument, test->comparison == COMPARE_ABOVE ? SCMP_CMP_GT : SCMP_CMP_NE,
                    test->value, 0);
}

static void add_rule(scmp_filter_ctx filter, const struct call_rule *rule, unsigned conditions)
{
    bool notifies = rule->handler && !(conditions & WHEN_NO_BROKER);
    if (!calls_rule_applies(rule, conditions) || (!notifies && !rule->error))
        return;
    struct scmp_arg_cmp tests[ARRAY_SIZE(rule->tests)];
    unsigned count = 0;
    for (; count < ARRAY_SIZE(tests) && rule->tests[count].comparison; count++)
        tests[count] = comparison_of(&rule->tests[count]);
    uint32_t action = notifies ? SCMP_ACT_NOTIFY : SCMP_ACT_ERRNO((uint32_t)rule->error);
    require(seccomp_rule_add_array(filter, action, rule->number, count, tests),
            "add a rule for call", rule->number);
}

static void print_step(const struct sock_filter *step)
{
    printf("{%u,%u,%u,%u},", step->code, step->jt, step->jf, step->k);
}

static void print_filter(const char *name, const struct call_table *const *tables,
                         unsigned conditions)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    require(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)) |
                seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, SEARCH_AS_TREE),
            "set up filter", (int)conditions);
    for (const struct call_table *const *table = tables; *table; table++)
        for (size_t i = 0; i < (*table)->count; i++)
            add_rule(filter, &(*table)->rules[i], conditions);
    AUTO_CLOSE int compiled = memfd_create("filter", 0);
    require(seccomp_export_bpf(filter, compiled), "compile filter", (int)conditions);
    seccomp_release(filter);

    printf("static const struct sock_filter %s_%u[] = {", name, conditions);
    for (size_t i = 0; i < ARRAY_SIZE(refuse_unknown); i++)
        print_step(&refuse_unknown[i]);
    struct sock_filter step;
    for (off_t at = 0; pread(compiled, &step, sizeof(step), at) > 0; at += (off_t)sizeof(step))
        print_step(&step);
    puts("};");
}

static void print_filter_of_init(void)
{
    static const struct call_rule rules[] = {CALL(execve, NULL, .error = EPERM),
                                             CALL(execveat, NULL, .error = EPERM),
                                             CALL(ptrace, NULL, .error = EPERM)};
    static const struct call_table programs = {rules, ARRAY_SIZE(rules)};
    print_filter("init", (const struct call_table *[]){&system_calls, &programs, NULL},
                 WHEN_NO_BROKER);
    printf("const struct sock_fprog filter_of_init = "
           "{sizeof(init_%1$u) / sizeof(*init_%1$u), (void *)init_%1$u};\n",
           WHEN_NO_BROKER);
}

static bool can_occur(unsigned conditions)
{
    if (conditions & WHEN_NO_BROKER)
        return (conditions & ~(unsigned)WHEN_NO_NAMESPACES) == (WHEN_NO_BROKER | WHEN_NO_FD_COPIES);
    return conditions & WHEN_READS || !(conditions & WHEN_NO_NAMESPACES);
}

int main(void)
{
    /* The kernel that builds this need not be able to run it. */
    require(seccomp_api_set(6), "use libseccomp's API level", 6);
    puts("#include \"init/filter.h\"");
    for (unsigned conditions = 0; conditions < CALL_CONDITION_SETS; conditions++)
        if (can_occur(conditions))
            print_filter("steps", call_tables, conditions);
    puts("const struct sock_fprog filter_programs[CALL_CONDITION_SETS] = {");
    for (unsigned conditions = 0; conditions < CALL_CONDITION_SETS; conditions++)
        if (can_occur(conditions))
            printf("[%1$u] = {sizeof(steps_%1$u) / sizeof(*steps_%1$u), (void *)steps_%1$u},\n",
                   conditions);
    puts("};");
    print_filter_of_init();
    return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
