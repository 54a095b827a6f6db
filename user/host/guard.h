/*
 * What a task or another user did to one scope's files narrows that scope, and is no error: an
 * error would keep every scope from loading.
 */
#pragma once

#include "host/config.h"
#include "workspace/load.h"

/* Runs policy_load into the scope, and sets its state and its fault. */
int host_guard_load(const struct host_policy_request *request, struct host_scope *scope,
                    struct error *error);
