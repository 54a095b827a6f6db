/* What the landlock engine can use, on this kernel and for this caller. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* The first four fields are as in struct landlock_mode. */
struct landlock_support {
    int abi;
    bool has_broker;
    bool has_namespaces;
    bool can_copy_fds;
    struct error why_no_broker;
    struct error why_no_namespaces;
};

/* Tries each. Fails only if there is no Landlock that will do. */
int landlock_probe(struct landlock_support *out, struct error *error);
/* The same, but leaves has_namespaces false. A start tries those by making them. */
int landlock_probe_quickly(struct landlock_support *out, struct error *error);
