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
bool scope_drain_ring(const struct loaded_programs *programs, __u32 slot, struct ring *ring,
                      struct event_sink *sink);
/* NULL if there is none, or the name is NULL. */
struct scope *scope_find(const struct daemon *daemon, const char *name);
/* Fills in the options that every gateway of the daemon's has. */
int scope_start_gateway(const struct host_scope *config, struct gateway_options options,
                        struct gateway_link **out, struct error *error);
/* Stops its gateways and frees it. Its plan stays in the kernel. */
void scope_close(struct scope **scope);
/* Resets the slot with this index, which nothing uses any more, and removes its records. */
void scope_clear_slot(const struct loaded_programs *programs, __u32 index);
