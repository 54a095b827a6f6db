/* The seccomp filter: one table of system calls, read by the kernel and by init. */
#pragma once

#include <linux/seccomp.h>

#include "init/state.h"

enum call_action {
    CALL_REFUSE, /* by init, so that it is logged */
    CALL_ALLOW,
    CALL_ABSENT, /* ENOSYS, on which the C library uses an older call */
    CALL_MAKE_SOCKET,
    CALL_USE_SOCKET,
    CALL_SIGNAL_GROUP,
    CALL_SHARE_DESCRIPTORS,
};

enum call_condition {
    WHEN_ALWAYS,
    WHEN_MEDIATING,
    WHEN_UNSCOPED,
    WHEN_DUMPS_ARE_HELD,
};

/* On one half of an argument. A zero mask ends the list. */
struct call_test {
    uint8_t word; /* twice the argument's index, and one more for its high half */
    uint32_t mask;
    uint32_t value;
    bool differs;
};

struct call_rule {
    int number;
    enum call_action action;
    enum call_condition condition;
    int error;
    struct call_test tests[3];
    const char *target; /* for the log; NULL where the arguments say it */
    bool is_probe;
};

/* Gives the listener, or -errno. */
int filter_install(const struct init *sandbox, struct error *error);
/* The rule that decides a call. */
const struct call_rule *filter_find_rule(const struct init *sandbox,
                                         const struct seccomp_data *call);
/* The first match decides. A call that matches none is allowed. */
extern const struct call_rule filter_rules[];
extern const size_t filter_rule_count;
