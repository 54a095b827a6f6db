/* Putting a compiled plan into the kernel's maps, and taking it out. Needs root. */
#pragma once

#include "engine/bpf/tables.h"
#include "engine/privileged/bpf_call.h"
#include "engine/privileged/programs.h"

/*
 * The head must have its key, serial and slot, and say whom it binds. The plan's descriptors must
 * stay open, and the plan unchanged, until plan_uninstall. Leaves nothing behind if it fails.
 */
int plan_install(const struct loaded_programs *programs, struct compiled_plan *plan,
                 struct error *error);
void plan_uninstall(const struct loaded_programs *programs, const struct compiled_plan *plan);

/* For plans whose holder died. plan_forget removes a head; plan_purge scans the other maps. */
typedef bool serial_test(const void *context, uint32_t serial);
void plan_forget(const struct loaded_programs *programs, uint64_t key);
void plan_purge(const struct loaded_programs *programs, serial_test *is_dead, const void *context);

/* Call between replacing a plan and uninstalling it, since a hook may still be reading it. */
void plan_wait_for_readers(void);

typedef void map_visitor(void *context, const void *key, const void *value);
/* Visits every entry of a hash map that others may be changing. */
void map_visit(int map, size_t key_size, size_t value_size, map_visitor *visit, void *context);
