/* One line of `doctor`'s report. */
#pragma once

#include <stdbool.h>

#include "base/alloc.h"

struct finding {
    const char *name;
    const char *state; /* one word, for scripts */
    bool is_ok;
    char *detail;
    string_list fix;
};

typedef VECTOR(struct finding) finding_list;

/* Its state is "ok" or "missing", and it has no fix yet. The result is valid until the next call.
 */
struct finding *finding_add(finding_list *findings, const char *name, bool is_ok,
                            const char *detail);
/* Adds one with the detail `good`, or else with `bad` and the fix, which may be NULL. */
bool finding_expect(finding_list *findings, const char *name, bool is_ok, const char *good,
                    const char *bad, const char *fix);
void finding_list_free(finding_list *findings);
