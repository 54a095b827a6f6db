/*
 * The system calls that a task does not make by itself, in one table for each subject. The seccomp
 * filters are compiled from these tables, and the broker finds each call's handler in them.
 */
#pragma once

#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "engine/landlock/mode.h"

struct caller;

/* Gives the call's result, -errno, CALLER_CONTINUE or CALLER_ANSWERED. Runs on any thread. */
typedef long call_handler(struct caller *caller);

/* There is one filter for each combination of these. */
enum call_condition {
    WHEN_READS = 1 << 0, /* opens for reading go to the broker */
    WHEN_NO_NAMESPACES = 1 << 1,
    WHEN_GATEWAY = 1 << 2,
    WHEN_NO_FD_COPIES = 1 << 3,
    WHEN_ARRIVALS = 1 << 4,
    /* Not for rules: it selects the filters that use their `error`. It implies NO_FD_COPIES. */
    WHEN_NO_BROKER = 1 << 5,
    CALL_CONDITION_SETS = 1 << 6,
};

enum call_comparison {
    COMPARE_NOTHING, /* ends the list */
    COMPARE_MASKED,  /* (argument & mask) == value */
    COMPARE_DIFFERS, /* argument != value, on all 64 bits */
    COMPARE_ABOVE,   /* argument > value, unsigned, on all 64 bits */
};

struct call_test {
    enum call_comparison comparison;
    unsigned argument; /* from 0. libseccomp takes one test of an argument in a rule */
    uint64_t mask;
    uint64_t value;
};

#define ARG_MASKED(index, bits, wanted)                                                            \
    {                                                                                              \
        COMPARE_MASKED, (index), (bits), (wanted)                                                  \
    }
/* For an argument of type int, whose upper half the kernel ignores. */
#define ARG_IS(index, wanted) ARG_MASKED(index, UINT32_MAX, (uint32_t)(wanted))
#define ARG_HAS(index, bit) ARG_MASKED(index, bit, bit)
#define ARG_IS_NOT(index, unwanted)                                                                \
    {                                                                                              \
        COMPARE_DIFFERS, (index), 0, (unwanted)                                                    \
    }
#define ARG_ABOVE(index, most)                                                                     \
    {                                                                                              \
        COMPARE_ABOVE, (index), 0, (most)                                                          \
    }

/* A call that matches no rule runs untouched. Of those that match, the first decides. */
struct call_rule {
    int number;
    int error;             /* the filter's own answer where there is no handler or no broker */
    call_handler *handler; /* rules for one call all have one, or none has */
    unsigned when;         /* the conditions that must all hold */
    unsigned unless;       /* the conditions of which none may hold */
    struct call_test tests[2];
    const void *data; /* for the handler */
};

#define CALL(name, function, ...)                                                                  \
    {                                                                                              \
        .number = SYS_##name, .handler = (function), __VA_ARGS__                                   \
    }

struct call_table {
    const struct call_rule *rules;
    size_t count;
};

extern const struct call_table file_calls;    /* files/ */
extern const struct call_table network_calls; /* network/ */
extern const struct call_table process_calls; /* processes/: signals, tracing, scheduling */
extern const struct call_table ipc_calls;     /* processes/: System V objects and message queues */
extern const struct call_table system_calls;  /* processes/: what no policy allows */
/* All of them. It ends with NULL. */
extern const struct call_table *const call_tables[];

unsigned calls_conditions(const struct landlock_mode *mode);
bool calls_rule_applies(const struct call_rule *rule, unsigned conditions);
/* NULL if the filter for these conditions would not have sent the call. */
const struct call_rule *calls_find(unsigned conditions, const struct seccomp_data *call);
