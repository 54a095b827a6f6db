/* One host scope's ring, log, gateways and plan. */
#pragma once

#include "daemon/daemon.h"

struct scope *scope_open(const struct daemon *daemon, const struct host_scope *config, __u32 index,
                         uint64_t identity, struct error *error);
/* Gives the gateways the rules, and installs a plan that applies once `table` is published. */
int scope_prepare(const struct loaded_programs *programs, struct scope *scope,
                  const struct host_scope *config, const struct host *table, __u32 partners,
                  struct compiled_plan **out, struct error *error);
/* Logs its `start` line. */
void scope_announce(const struct scope *scope);
/* Takes the plan, and removes the one before it. */
void scope_switch(const struct loaded_programs *programs, struct scope *scope,
                  const struct host_scope *config, struct compiled_plan *plan);
/* Gives whether more events may be waiting. */
bool scope_drain(const struct loaded_programs *programs, struct scope *scope);
/* Stops its gateways and frees it. Its plan stays in the kernel. */
void scope_close(struct scope **scope);
/* Resets a slot that no scope uses any more, and removes its records. */
void scope_clear_slot(const struct loaded_programs *programs, __u32 index);

/* Lets the scope's tasks run `bpfsbx exec`, and keeps them from replacing the daemon's socket. */
void scope_add_daemon_rules(struct policy *policy, const char *cli_path);
