#include "sandbox/cell.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

#include "base/file.h"
#include "engine/install.h"
#include "sandbox/leftovers.h"

static char *cgroup_name(__u32 serial)
{
    return xasprintf("%u", serial);
}

/* For a slot that this process holds. */
static void clear_slot(const struct engine *engine, __u32 index, const struct compiled_plan *plan,
                       bool is_adopted)
{
    struct slot slot;
    struct control arguments = {.slot = index};
    int result = engine_read_slot(engine, index, &slot);
    AUTO_FREE char *name = cgroup_name(slot.serial);
    if (result < 0 || (result = cgroup_destroy(engine->cgroup, name)) < 0) {
        report("cannot end the sandbox %s (%s); it stays confined, and a later run will try again",
               slot.record.name, strerror(-result));
        (void)engine_control(engine, CONTROL_ABANDON, &arguments);
        return;
    }
    (void)engine_read_slot(engine, index, &slot);
    leftovers_remove(engine, &slot);
    if (is_adopted)
        plan_purge(engine, slot.cgroup, slot.serial);
    else if (plan)
        plan_uninstall(engine, plan);
    ring_discard(engine, index);
    (void)engine_control(engine, CONTROL_RELEASE, &arguments);
}

void cell_clear_abandoned(const struct engine *engine)
{
    struct globals globals;
    for (__u32 index = 0;
         index < MAX_SLOTS && engine_read_globals(engine, &globals) == 0 && globals.abandoned;
         index++)
        if (engine_control(engine, CONTROL_ADOPT, &(struct control){.slot = index}) == 0)
            clear_slot(engine, index, NULL, true);
}

static int make_cgroup(struct cell *cell, struct error *error)
{
    AUTO_FREE char *name = cgroup_name(cell->serial);
    cell->cgroup = cgroup_make(cell->engine.cgroup, name, error);
    if (cell->cgroup < 0)
        return cell->cgroup;
    struct control arguments = {.slot = cell->slot, .fd = cell->cgroup};
    int result = engine_control(&cell->engine, CONTROL_BIND, &arguments);
    cell->id = arguments.cgroup;
    return result < 0 ? error_set(error, -result, "cannot bind the cgroup: %s", strerror(-result))
                      : 0;
}

int cell_open(const struct slot_record *record, struct cell *cell, struct error *error)
{
    *cell = (struct cell){.cgroup = -1, .ring = {.fd = -1}};
    int result = engine_open(&cell->engine, error);
    if (result < 0)
        return result;
    cell_clear_abandoned(&cell->engine);

    struct control arguments = {.record = *record};
    if ((result = engine_control(&cell->engine, CONTROL_CLAIM, &arguments)) < 0) {
        engine_close(&cell->engine);
        if (result == -ENOSPC)
            return error_set(error, ENOSPC, "%d sandboxes are running, which is the limit",
                             MAX_SLOTS);
        return error_set(error, -result, "cannot register the sandbox: %s", strerror(-result));
    }
    cell->slot = arguments.slot;
    cell->serial = arguments.serial;
    if ((result = make_cgroup(cell, error)) < 0 ||
        (result = ring_open(&cell->engine, cell->slot, cell->serial, &cell->ring, error)) < 0)
        cell_close(cell);
    return result;
}

int cell_limit(struct cell *cell, enum cgroup_limit kind, uint64_t value, struct error *error)
{
    cell->is_limited = true;
    return cgroup_limit(cell->engine.cgroup, cell->cgroup, kind, value, error);
}

int cell_install(struct cell *cell, struct compiled_plan *plan, struct error *error)
{
    plan->head.id = cell->id;
    plan->head.outer = 0;
    plan->head.serial = cell->serial;
    plan->head.slot = cell->slot;
    plan->head.flags |= PLAN_UNPROVEN;
    int result = plan_install(&cell->engine, plan, error);
    if (result < 0)
        plan_free(&plan);
    else
        cell->plan = plan;
    return result;
}

uint64_t cell_take_lost(struct cell *cell)
{
    struct slot slot;
    if (engine_read_slot(&cell->engine, cell->slot, &slot) < 0)
        return 0;
    uint64_t lost = slot.lost - cell->lost_reported;
    cell->lost_reported = slot.lost;
    return lost;
}

struct cell_outcome cell_end(struct cell *cell)
{
    struct cell_outcome outcome = {0};
    if (cell->is_limited) {
        outcome.memory_kills = cgroup_count(cell->cgroup, "memory.events", "oom_kill");
        outcome.refused_forks = cgroup_count(cell->cgroup, "pids.events", "max");
    }
    AUTO_FREE char *name = cgroup_name(cell->serial);
    (void)cgroup_destroy(cell->engine.cgroup, name);
    return outcome;
}

void cell_close(struct cell *cell)
{
    ring_close(&cell->ring);
    close_fd(&cell->cgroup);
    clear_slot(&cell->engine, cell->slot, cell->plan, false);
    plan_free(&cell->plan);
    engine_close(&cell->engine);
}

int cell_limit_core_dumps(const struct cell *cell, pid_t pid, struct error *error)
{
    AUTO_BUFFER struct buffer pattern = {0};
    if (cell->plan->head.flags & PLAN_AUDIT ||
        file_read_at(AT_FDCWD, "/proc/sys/kernel/core_pattern", 4096, &pattern) < 0 ||
        *buffer_text(&pattern) != '|')
        return 0;
    /* The kernel takes exactly 1, and not 0, to mean that no handler may be run. */
    const struct rlimit one = {1, 1};
    return prlimit(pid, RLIMIT_CORE, &one, NULL) < 0 ? error_errno(error, "cannot limit core dumps")
                                                     : 0;
}
