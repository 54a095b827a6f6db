/*
 * What a task or another user did to one scope's files narrows that scope, and is no error: an
 * error would keep every scope from loading. Private to user/policy.
 */
#pragma once

#include "host/config.h"
#include "host/trust.h"
#include "workspace/load.h"

/* As policy_load into the scope. The request's first flag is its policy file, if has_file. */
int host_guard_load(const struct policy_request *request, bool has_file, const uid_list *trusted,
                    struct host_scope *scope, struct error *error);
