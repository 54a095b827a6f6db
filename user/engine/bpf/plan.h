/* Compiling a policy into a plan. It needs no privilege, and is no part of bpfsbx-helper. */
#pragma once

#include "base/error.h"
#include "engine/bpf/tables.h"
#include "engine/route.h"
#include "policy/model.h"

struct plan_options {
    const struct policy *policy;
    bool audit;
    bool stays;
    bool reports_changes;
    bool log_allowed;
    struct gateway_routing routing;
    const int
        *root; /* the directory where the policy's paths start; NULL for this process's root */
};

struct plan_size {
    size_t entries[TABLE_COUNT];
};

/* Compiles a plan only to count its entries, which may be too many. */
int plan_measure(const struct plan_options *options, struct plan_size *out, struct error *error);
/* -E2BIG if one plan may not have so many. */
int plan_check_size(const struct plan_size *size, struct error *error);

/* Opens the anchors with the process's present rights. */
int plan_compile(const struct plan_options *options, struct compiled_plan **out,
                 struct error *error);
