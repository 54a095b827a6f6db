/* The verdict on one object: the facts that the evaluator needs, and what no rule can allow. */
#pragma once

#include "init/files/lookup.h"
#include "policy/file_verdict.h"

struct finding {
    enum file_op op;
    struct file_facts facts;
    struct file_verdict verdict;
    const char *cause;  /* why it is refused whatever the rules say, or NULL */
    bool is_of_process; /* it is in the /proc/PID of a process outside the sandbox */
};

/* `type` is the S_IFMT type of the object, or of what is to be made. The object has a path. */
struct finding finding_make(const struct caller *caller, enum file_op op, const struct lookup *file,
                            mode_t type);
