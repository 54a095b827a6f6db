#include "init/calls.h"

#include "base/cleanup.h"

const struct call_table *const call_tables[] = {&file_calls, &network_calls, &process_calls,
                                                &ipc_calls,  &system_calls,  NULL};

unsigned calls_conditions(const struct landlock_mode *mode)
{
    unsigned conditions = mode->has_namespaces ? 0 : WHEN_NO_NAMESPACES;
    if (!mode->has_broker)
        return conditions | WHEN_NO_BROKER | WHEN_NO_FD_COPIES;
    return conditions | (mode->brokers_reads ? WHEN_READS : 0) |
           (mode->has_gateway ? WHEN_GATEWAY : 0) | (mode->can_copy_fds ? 0 : WHEN_NO_FD_COPIES) |
           (mode->sees_arrivals ? WHEN_ARRIVALS : 0);
}

static bool passes(const struct call_test *test, const struct seccomp_data *call)
{
    uint64_t argument = call->args[test->argument];
    switch (test->comparison) {
    case COMPARE_MASKED:
        return (argument & test->mask) == test->value;
    case COMPARE_DIFFERS:
        return argument != test->value;
    case COMPARE_ABOVE:
        return argument > test->value;
    default:
        return true;
    }
}

bool calls_rule_applies(const struct call_rule *rule, unsigned conditions)
{
    return !(rule->when & ~conditions) && !(rule->unless & conditions);
}

static bool matches(const struct call_rule *rule, const struct seccomp_data *call)
{
    for (size_t i = 0; i < ARRAY_SIZE(rule->tests); i++)
        if (!passes(&rule->tests[i], call))
            return false;
    return true;
}

const struct call_rule *calls_find(unsigned conditions, const struct seccomp_data *call)
{
    for (const struct call_table *const *table = call_tables; *table; table++)
        for (const struct call_rule *rule = (*table)->rules;
             rule < (*table)->rules + (*table)->count; rule++)
            if (rule->number == call->nr && rule->handler && calls_rule_applies(rule, conditions) &&
                matches(rule, call))
                return rule;
    return NULL;
}
