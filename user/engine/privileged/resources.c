#include "engine/privileged/resources.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/file.h"
#include "engine/privileged/clean_up.h"
#include "engine/privileged/install.h"

static char *cgroup_name(const struct slot_record *record, __u32 serial)
{
    return xasprintf("%s%u", record->outer_cgroup, serial);
}

/* Ends the tasks of a slot that this process holds. If they will not go, it is left for later. */
static bool empty_slot(const struct engine *engine, __u32 index, struct slot *slot)
{
    int result = engine_read_slot(engine, index, slot);
    AUTO_FREE char *name = cgroup_name(&slot->record, slot->serial);
    if (result < 0 || (result = cgroup_destroy(engine->cgroup, name)) < 0) {
        report("cannot end the sandbox %s (%s); it stays confined, and a later run will try again",
               slot->record.name, strerror(-result));
        (void)engine_control(engine, CONTROL_ABANDON, &(struct control){.slot = index});
        return false;
    }
    (void)engine_read_slot(engine, index, slot);
    leftovers_remove(engine, index, slot);
    return true;
}

static void release_slot(const struct engine *engine, __u32 index)
{
    ring_discard(engine, index);
    (void)engine_control(engine, CONTROL_RELEASE, &(struct control){.slot = index});
}

static bool belongs_to_slot(const void *context, uint32_t serial)
{
    const struct slot *slot = context;
    return serial == slot->serial || serial == slot->reloads[0] || serial == slot->reloads[1];
}

static void clear_adopted(const struct engine *engine, __u32 index)
{
    struct slot slot = {0};
    if (!empty_slot(engine, index, &slot))
        return;
    plan_forget(engine, slot.cgroup);
    plan_forget(engine, REPLACEMENT_KEY(slot.reloads[0]));
    plan_forget(engine, REPLACEMENT_KEY(slot.reloads[1]));
    plan_purge(engine, belongs_to_slot, &slot);
    release_slot(engine, index);
}

void cell_clear_abandoned(const struct engine *engine)
{
    if (engine->kind == KIND_LANDLOCK)
        (void)engine_control(engine, CONTROL_FIND_DEAD, &(struct control){0});
    struct globals globals;
    for (__u32 index = 0;
         index < MAX_SANDBOXES && engine_read_globals(engine, &globals) == 0 && globals.abandoned;
         index++)
        if (engine_control(engine, CONTROL_ADOPT, &(struct control){.slot = index}) == 0)
            clear_adopted(engine, index);
}

static int make_cgroup(struct cell *cell, const struct slot_record *record, struct error *error)
{
    struct stat outer = {0};
    if (*record->outer_cgroup && fstatat(cell->engine.cgroup, record->outer_cgroup, &outer, 0) < 0)
        return error_errno(error, "cannot find the sandbox that this one would lie in");
    cell->outer = outer.st_ino;
    cell->cgroup_name = cgroup_name(record, cell->serial);
    cell->cgroup = cgroup_make(cell->engine.cgroup, cell->cgroup_name, error);
    if (cell->cgroup < 0)
        return cell->cgroup;
    struct control arguments = {.slot = cell->slot, .fd = cell->cgroup};
    int result = engine_control(&cell->engine, CONTROL_BIND, &arguments);
    cell->id = arguments.number;
    return result < 0 ? error_set(error, -result, "cannot bind the cgroup: %s", strerror(-result))
                      : 0;
}

int cell_open(enum engine_kind kind, const struct slot_record *record, struct cell *cell,
              struct error *error)
{
    *cell = (struct cell){.cgroup = -1, .ring = {.fd = -1}};
    int result = engine_open(kind, &cell->engine, error);
    if (result < 0)
        return result;
    cell_clear_abandoned(&cell->engine);

    struct control arguments = {.record = *record};
    if ((result = engine_control(&cell->engine, CONTROL_CLAIM, &arguments)) < 0) {
        engine_close(&cell->engine);
        if (result == -ENOSPC)
            return error_set(error, ENOSPC, "%d sandboxes are running, which is the limit",
                             MAX_SANDBOXES);
        return error_set(error, -result, "cannot register the sandbox: %s", strerror(-result));
    }
    cell->slot = arguments.slot;
    cell->serial = arguments.serial;
    if ((result = make_cgroup(cell, record, error)) < 0 ||
        (result = ring_open(&cell->engine, cell->slot, cell->serial, &cell->ring, error)) < 0)
        cell_close(cell);
    return result;
}

int cell_limit(struct cell *cell, enum cgroup_limit kind, uint64_t value, struct error *error)
{
    /* cgroup2 gives controllers only to the children of a cgroup with no tasks of its own. */
    if (cell->outer)
        return error_set(error, EOPNOTSUPP,
                         "a sandbox inside another cannot have limits of its own");
    cell->is_limited = true;
    return cgroup_limit(cell->engine.cgroup, cell->cgroup, kind, value, error);
}

/* Tells the kernel what the cell holds, with the plan that is to come, which may be NULL. */
static int reserve(const struct cell *cell, const struct compiled_plan *next, struct error *error)
{
    const struct compiled_plan *plans[] = {cell->plan, cell->replacement, next};
    struct control arguments = {.slot = cell->slot};
    for (size_t i = 0; i < ARRAY_SIZE(plans); i++)
        for (size_t kind = 0; plans[i] && kind < TABLE_COUNT; kind++)
            arguments.usage.own[kind] += (__u32)plans[i]->tables[kind].count;
    int result = engine_control(&cell->engine, CONTROL_RESERVE, &arguments);
    if (result < 0)
        return error_set(error, -result, "cannot count the kernel's rules: %s", strerror(-result));
    for (size_t kind = 0; kind < TABLE_COUNT; kind++) {
        if (cell->has_quota && arguments.usage.user[kind] > table_shapes[kind].limit)
            return error_set(error, EDQUOT,
                             "your sandboxes hold as many rules as one user may; end some of them");
        if (arguments.usage.all[kind] > table_shapes[kind].room)
            return error_set(
                error, ENOSPC,
                "the running sandboxes' rules fill the kernel's tables; end some of them");
    }
    return 0;
}

static int install(struct cell *cell, struct compiled_plan *plan, __u64 key, __u32 serial,
                   struct error *error)
{
    struct plan *head = &plan->head;
    head->key = key;
    head->serial = serial;
    head->id = cell->id;
    head->outer = cell->outer;
    head->slot = cell->slot;
    head->replacement = head->launcher = head->scope = head->born = 0;
    head->flags &= PLAN_AUDIT | PLAN_LOG_ALLOWED | PLAN_LINKED_WRITES;
    head->flags |= cell->plan ? PLAN_REMOVED_LINKS : PLAN_UNPROVEN;
    int result = plan_install(&cell->engine, plan, error);
    /* Taking the entries out again needs only their keys. */
    for (size_t kind = 0; kind < TABLE_COUNT; kind++)
        free(TAKE_PTR(plan->tables[kind].values));
    return result;
}

static void uninstall(const struct cell *cell, struct compiled_plan **plan)
{
    if (*plan)
        plan_uninstall(&cell->engine, *plan);
    plan_free(plan);
}

/* The first plan stays to the end, since it is where the kernel looks for its replacement. */
static int replace(struct cell *cell, struct compiled_plan **plan, struct error *error)
{
    struct control arguments = {.slot = cell->slot};
    (void)engine_control(&cell->engine, CONTROL_BEGIN_RELOAD, &arguments);
    arguments.number = REPLACEMENT_KEY(arguments.serial);
    int result = install(cell, *plan, arguments.number, arguments.serial, error);
    if (result < 0)
        return result;
    if (engine_control(&cell->engine, CONTROL_REPLACE, &arguments) < 0) {
        uninstall(cell, plan);
        return error_set(error, ENOENT, "the sandbox is gone");
    }
    if (cell->replacement)
        plan_wait_for_readers();
    uninstall(cell, &cell->replacement);
    cell->replacement = TAKE_PTR(*plan);
    return 0;
}

int cell_install(struct cell *cell, struct compiled_plan *plan, struct error *error)
{
    AUTO(plan_free) struct compiled_plan *given = plan;
    bool is_reload = cell->plan;
    int result = reserve(cell, given, error);
    if (result == 0 && is_reload)
        result = replace(cell, &given, error);
    else if (result == 0 && (result = install(cell, given, cell->id, cell->serial, error)) == 0)
        cell->plan = TAKE_PTR(given);
    struct error ignored;
    if (result < 0 || is_reload)
        (void)reserve(cell, NULL, &ignored);
    return result;
}

struct cell_outcome cell_end(struct cell *cell)
{
    struct cell_outcome outcome = {0};
    if (cell->is_limited) {
        outcome.memory_kills = cgroup_count(cell->cgroup, "memory.events", "oom_kill");
        outcome.refused_forks = cgroup_count(cell->cgroup, "pids.events", "max");
    }
    (void)cgroup_destroy(cell->engine.cgroup, cell->cgroup_name);
    return outcome;
}

void cell_close(struct cell *cell)
{
    ring_close(&cell->ring);
    close_fd(&cell->cgroup);
    struct slot slot = {0};
    if (empty_slot(&cell->engine, cell->slot, &slot)) {
        uninstall(cell, &cell->plan);
        uninstall(cell, &cell->replacement);
        release_slot(&cell->engine, cell->slot);
    }
    plan_free(&cell->plan);
    plan_free(&cell->replacement);
    free(TAKE_PTR(cell->cgroup_name));
    engine_close(&cell->engine);
}

int cell_limit_core_dumps(const struct cell *cell, pid_t pid, struct error *error)
{
    AUTO_BUFFER struct buffer pattern = {0};
    if (cell->plan->head.flags & PLAN_AUDIT)
        return 0;
    /* A pattern that cannot be read may name a handler. */
    if (file_read_at(AT_FDCWD, "/proc/sys/kernel/core_pattern", 4096, &pattern) == 0 &&
        *buffer_text(&pattern) != '|')
        return 0;
    /* The kernel takes exactly 1, and not 0, to mean that no handler may be run. */
    const struct rlimit one = {1, 1};
    return prlimit(pid, RLIMIT_CORE, &one, NULL) < 0 ? error_errno(error, "cannot limit core dumps")
                                                     : 0;
}
