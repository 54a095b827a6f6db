/* What `doctor` finds out, by trying wherever it can. */
#pragma once

#include <stdbool.h>

#include "base/alloc.h"
#include "base/error.h"

struct finding {
    const char *name;
    const char *state; /* one word, for scripts */
    bool is_ok;
    char *detail;
    string_list fix;
};

struct examination {
    VECTOR(struct finding) findings;
    const char *engine; /* the one that exec would use, or NULL */
    string_list gaps;
};

struct examination examine_machine(void);
void examination_free(struct examination *found);
