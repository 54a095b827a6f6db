/* Putting a compiled plan into the kernel's maps, and taking it out. Needs root. */
#pragma once

#include "engine/engine.h"
#include "engine/plan.h"

/*
 * The head must have its id, outer, serial and slot. The plan's descriptors must stay open, and
 * the plan unchanged, until plan_uninstall. Leaves nothing behind if it fails.
 */
int plan_install(const struct engine *engine, struct compiled_plan *plan, struct error *error);
void plan_uninstall(const struct engine *engine, const struct compiled_plan *plan);
/* The same for a plan whose holder died, which takes a search of the maps. */
void plan_purge(const struct engine *engine, uint64_t id, uint32_t serial);

typedef void map_visitor(void *context, const void *key, const void *value);
/* Visits every entry of a hash map that others may be changing. */
void map_visit(int map, size_t key_size, size_t value_size, map_visitor *visit, void *context);
