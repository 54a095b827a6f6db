/* One scope of the host configuration; private to user/host. */
#pragma once

#include "host/config.h"
#include "host/trust.h"
#include "policy/document.h"
#include "workspace/load.h"

/* Reads every key but `workspace` and `policy`. */
int host_scope_read(const struct node *map, struct host_scope *scope, struct error *error);
int host_scope_load_policy(const struct node *map, const struct policy_host *host,
                           const uid_list *trusted, const struct host_load_options *options,
                           struct host_scope *scope, struct error *error);
