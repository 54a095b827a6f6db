#include "init/filter.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "engine/landlock/abi.h"

#if defined(__x86_64__)
#define NATIVE_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#define NATIVE_ARCHITECTURE AUDIT_ARCH_AARCH64
#elif defined(__riscv) && __riscv_xlen == 64
#define NATIVE_ARCHITECTURE AUDIT_ARCH_RISCV64
#else
#error "the filter needs a 64-bit, little-endian architecture without socketcall"
#endif

#define FIRST_X32_CALL 0x40000000
#define RETURN_ABSENT (SECCOMP_RET_ERRNO | ENOSYS)

typedef VECTOR(struct sock_filter) program;

static bool applies(const struct init *sandbox, const struct call_rule *rule)
{
    switch (rule->condition) {
    case WHEN_MEDIATING:
        return sandbox->mediates_sockets;
    case WHEN_UNSCOPED:
        return sandbox->options.abi < ABI_SCOPES;
    case WHEN_DUMPS_ARE_HELD:
        return sandbox->holds_dumps;
    default:
        return true;
    }
}

static size_t count_tests(const struct call_rule *rule)
{
    size_t count = 0;
    while (count < ARRAY_SIZE(rule->tests) && rule->tests[count].mask)
        count++;
    return count;
}

static bool matches(const struct call_rule *rule, const struct seccomp_data *call)
{
    for (size_t i = 0; i < count_tests(rule); i++) {
        const struct call_test *test = &rule->tests[i];
        uint32_t word = (uint32_t)(call->args[test->word / 2] >> (test->word % 2 * 32));
        if (((word & test->mask) == test->value) == test->differs)
            return false;
    }
    return rule->number == call->nr;
}

const struct call_rule *filter_find_rule(const struct init *sandbox,
                                         const struct seccomp_data *call)
{
    for (size_t i = 0; i < filter_rule_count; i++)
        if (applies(sandbox, &filter_rules[i]) && matches(&filter_rules[i], call))
            return &filter_rules[i];
    return NULL;
}

static void emit(program *steps, uint16_t code, size_t value)
{
    *VECTOR_PUSH(steps) = (struct sock_filter){.code = code, .k = (uint32_t)value};
}

static void emit_jump(program *steps, uint16_t kind, uint32_t value, size_t yes, size_t no)
{
    *VECTOR_PUSH(steps) =
        (struct sock_filter){BPF_JMP | BPF_K | kind, (uint8_t)yes, (uint8_t)no, value};
}

static uint32_t result_of(const struct init *sandbox, const struct call_rule *rule)
{
    if (rule->action == CALL_ALLOW ||
        (rule->action == CALL_MAKE_SOCKET && !sandbox->mediates_sockets))
        return SECCOMP_RET_ALLOW;
    return rule->action == CALL_ABSENT ? RETURN_ABSENT : SECCOMP_RET_USER_NOTIF;
}

static size_t length_of(const struct call_test *test)
{
    return test->mask == UINT32_MAX ? 2 : 3;
}

/* A test that fails goes on to the next rule. */
static void emit_rule(program *steps, const struct init *sandbox, const struct call_rule *rule)
{
    size_t left = 1;
    for (size_t i = 0; i < count_tests(rule); i++)
        left += length_of(&rule->tests[i]);
    for (size_t i = 0; i < count_tests(rule); i++) {
        const struct call_test *test = &rule->tests[i];
        left -= length_of(test);
        emit(steps, BPF_LD | BPF_W | BPF_ABS,
             offsetof(struct seccomp_data, args) + sizeof(uint32_t) * test->word);
        if (test->mask != UINT32_MAX)
            emit(steps, BPF_ALU | BPF_AND | BPF_K, test->mask);
        emit_jump(steps, BPF_JEQ, test->value, test->differs ? left : 0, test->differs ? 0 : left);
    }
    emit(steps, BPF_RET | BPF_K, result_of(sandbox, rule));
}

/* Emits the rules for one call, which stand together. */
static void emit_call(program *steps, const struct init *sandbox, const struct call_rule *first)
{
    size_t jump = steps->count;
    emit_jump(steps, BPF_JEQ, (uint32_t)first->number, 0, 0);
    for (const struct call_rule *rule = first;
         rule < filter_rules + filter_rule_count && rule->number == first->number; rule++)
        if (applies(sandbox, rule))
            emit_rule(steps, sandbox, rule);
    steps->items[jump].jf = (uint8_t)(steps->count - jump - 1);
    emit(steps, BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
}

/* A binary search, since the kernel runs the filter for every call number when it installs it. */
// NOLINTNEXTLINE(misc-no-recursion): halves the calls each time
static void emit_search(program *steps, const struct init *sandbox,
                        const struct call_rule *const *calls, size_t count)
{
    if (count == 1) {
        emit_call(steps, sandbox, calls[0]);
        return;
    }
    emit_jump(steps, BPF_JGE, (uint32_t)calls[count / 2]->number, 0, 1);
    size_t jump = steps->count;
    emit(steps, BPF_JMP | BPF_JA, 0);
    emit_search(steps, sandbox, calls, count / 2);
    steps->items[jump].k = (uint32_t)(steps->count - jump - 1);
    emit_search(steps, sandbox, calls + count / 2, count - count / 2);
}

static int compare_calls(const void *left, const void *right)
{
    return (*(const struct call_rule *const *)left)->number -
           (*(const struct call_rule *const *)right)->number;
}

static program compile(const struct init *sandbox)
{
    AUTO_FREE const struct call_rule **calls = xcalloc(filter_rule_count, sizeof(*calls));
    size_t count = 0;
    for (const struct call_rule *rule = filter_rules; rule < filter_rules + filter_rule_count;
         rule++)
        if (applies(sandbox, rule) && (!count || calls[count - 1]->number != rule->number))
            calls[count++] = rule;
    qsort(calls, count, sizeof(*calls), compare_calls);

    program steps = {0};
    emit(&steps, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch));
    emit_jump(&steps, BPF_JEQ, NATIVE_ARCHITECTURE, 0, 2);
    emit(&steps, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    emit_jump(&steps, BPF_JGE, FIRST_X32_CALL, 0, 1);
    emit(&steps, BPF_RET | BPF_K, RETURN_ABSENT);
    emit_search(&steps, sandbox, calls, count);
    return steps;
}

int filter_install(const struct init *sandbox, struct error *error)
{
    program steps = compile(sandbox);
    AUTO_FREE struct sock_filter *owned = steps.items;
    /* Once init has begun a call, a signal must not make the task begin it again. */
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
                     SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    AUTO_CLOSE int listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
                                           &(struct sock_fprog){(uint16_t)steps.count, owned});
    if (listener < 0 && errno == EBUSY)
        return error_set(error, EBUSY,
                         "another program already supervises this process through seccomp, and "
                         "the kernel allows only one; use the bpf engine");
    if (listener < 0)
        return error_errno(error, "cannot install the seccomp filter");
    /* Without the filter the answer would be EINVAL. */
    if (syscall(SYS_clone3, NULL, 0) == 0 || errno != ENOSYS)
        return error_set(error, ENOTSUP, "seccomp took the filter, but does not enforce it");
    return take_fd(&listener);
}
