/* The engines' tables, and the operations that they share. Private to user/engine. */
#pragma once

#include "engine/engine.h"

extern const struct engine_operations bpf_operations;
extern const struct engine_operations landlock_operations;
/* Audit mode blocks nothing, so it needs no Landlock, namespace or init. */
extern const struct engine_operations landlock_audit_operations;

/* Compiles a plan and has the helper install it. `fds` may be NULL. */
int engine_install_plan(struct engine *engine, const struct policy *policy,
                        const struct gateway_routing *routing, const struct inherited_fds *fds,
                        struct error *error);

/* Runs in a new process. It returns only if it fails, with the status for bpfsbx to exit with. */
typedef int child_main(struct engine *engine, const struct spawn_request *request, pid_t launcher,
                       struct error *error);
/* Starts a process in the sandbox's cgroup, and gives its pid once `run` has reached exec(2). */
pid_t child_start(struct engine *engine, const struct spawn_request *request, child_main *run,
                  bool wants_pid_namespace, int *status, struct error *error);

/* For commands that are the launcher's own children. Their id is their pid. */
int child_enter(struct engine *engine, const struct spawn_request *request, int *status,
                struct error *error);
void child_signal(struct engine *engine, int id, int number);
int child_next_event(struct engine *engine, struct command_event *out, struct error *error);
struct limit_counts child_destroy(struct engine *engine);
