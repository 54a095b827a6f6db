#include "engine/privileged/resources.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "engine/privileged/clean_up.h"
#include "engine/privileged/install.h"

static char *cgroup_name(const struct slot_record *record, __u32 serial)
{
    return xasprintf("%s%u", record->outer_cgroup, serial);
}

/* Ends the tasks and removes the files of a held slot. If a task survives, abandons the slot. */
static bool empty_slot(const struct loaded_programs *programs, __u32 index, struct slot *slot)
{
    int result = programs_read_slot(programs, index, slot);
    AUTO_FREE char *name = cgroup_name(&slot->record, slot->serial);
    if (result < 0 || (result = cgroup_destroy(programs->cgroup, name)) < 0) {
        report("cannot end the sandbox %s (%s); it stays confined, and a later run will try again",
               slot->record.name, strerror(-result));
        (void)programs_control(programs, CONTROL_ABANDON, &(struct control){.slot = index});
        return false;
    }
    (void)programs_read_slot(programs, index, slot);
    clean_up_slot(programs, index, slot);
    return true;
}

static void release_slot(const struct loaded_programs *programs, __u32 index)
{
    ring_discard(programs, index);
    (void)programs_control(programs, CONTROL_RELEASE, &(struct control){.slot = index});
}

static bool belongs_to_slot(const void *context, uint32_t serial)
{
    const struct slot *slot = context;
    return serial == slot->serial || serial == slot->reloads[0] || serial == slot->reloads[1];
}

static void clear_adopted(const struct loaded_programs *programs, __u32 index)
{
    struct slot slot = {0};
    if (!empty_slot(programs, index, &slot))
        return;
    plan_forget(programs, slot.cgroup);
    plan_forget(programs, REPLACEMENT_KEY(slot.reloads[0]));
    plan_forget(programs, REPLACEMENT_KEY(slot.reloads[1]));
    plan_purge(programs, belongs_to_slot, &slot);
    release_slot(programs, index);
}

void resources_clear_abandoned(const struct loaded_programs *programs)
{
    struct globals globals;
    for (__u32 index = 0; index < MAX_SANDBOXES && programs_read_globals(programs, &globals) == 0 &&
                          globals.abandoned;
         index++)
        if (programs_control(programs, CONTROL_ADOPT, &(struct control){.slot = index}) == 0)
            clear_adopted(programs, index);
}

static int make_cgroup(struct resources *resources, const struct slot_record *record,
                       struct error *error)
{
    struct stat outer = {0};
    if (*record->outer_cgroup &&
        fstatat(resources->programs.cgroup, record->outer_cgroup, &outer, 0) < 0)
        return error_errno(error, "cannot find the sandbox that this one would lie in");
    resources->outer = outer.st_ino;
    resources->cgroup_name = cgroup_name(record, resources->serial);
    resources->cgroup = cgroup_make(resources->programs.cgroup, resources->cgroup_name, error);
    if (resources->cgroup < 0)
        return resources->cgroup;
    struct control arguments = {.slot = resources->slot, .fd = resources->cgroup};
    int result = programs_control(&resources->programs, CONTROL_BIND, &arguments);
    resources->id = arguments.number;
    return result < 0 ? error_set(error, -result, "cannot bind the cgroup: %s", strerror(-result))
                      : 0;
}

int resources_open(const struct slot_record *record, struct resources *resources,
                   struct error *error)
{
    *resources = (struct resources){.cgroup = -1, .ring = {.fd = -1}};
    int result = programs_open(&resources->programs, false, error);
    if (result < 0)
        return result;
    resources_clear_abandoned(&resources->programs);

    struct control arguments = {.record = *record};
    if ((result = programs_control(&resources->programs, CONTROL_CLAIM, &arguments)) < 0) {
        programs_close(&resources->programs);
        if (result == -ENOSPC)
            return error_set(error, ENOSPC, "%d sandboxes are running, which is the limit",
                             MAX_SANDBOXES);
        return error_set(error, -result, "cannot register the sandbox: %s", strerror(-result));
    }
    resources->slot = arguments.slot;
    resources->serial = arguments.serial;
    if ((result = make_cgroup(resources, record, error)) < 0 ||
        (result = ring_open(&resources->programs, resources->slot, resources->serial,
                            &resources->ring, error)) < 0)
        resources_close(resources);
    return result;
}

int resources_limit(struct resources *resources, enum cgroup_limit kind, uint64_t value,
                    struct error *error)
{
    /* cgroup2 gives controllers only to the children of a cgroup with no tasks of its own. */
    if (resources->outer)
        return error_set(error, EOPNOTSUPP,
                         "a sandbox inside another cannot have limits of its own");
    resources->is_limited = true;
    return cgroup_limit(resources->programs.cgroup, resources->cgroup, kind, value, error);
}

/* Records how many map entries the sandbox needs, with `next` if given, and checks the limits. */
static int reserve(const struct resources *resources, const struct compiled_plan *next,
                   struct error *error)
{
    const struct compiled_plan *plans[] = {resources->plan, resources->replacement, next};
    struct control arguments = {.slot = resources->slot};
    for (size_t i = 0; i < ARRAY_SIZE(plans); i++)
        for (size_t kind = 0; plans[i] && kind < TABLE_COUNT; kind++)
            arguments.usage.own[kind] += (__u32)plans[i]->tables[kind].count;
    int result = programs_control(&resources->programs, CONTROL_RESERVE, &arguments);
    if (result < 0)
        return error_set(error, -result, "cannot count the kernel's rules: %s", strerror(-result));
    for (size_t kind = 0; kind < TABLE_COUNT; kind++) {
        if (resources->has_quota && arguments.usage.user[kind] > table_shapes[kind].limit)
            return error_set(error, EDQUOT,
                             "your sandboxes hold as many rules as one user may; end some of them");
        if (arguments.usage.all[kind] > table_shapes[kind].room)
            return error_set(
                error, ENOSPC,
                "the running sandboxes' rules fill the kernel's tables; end some of them");
    }
    return 0;
}

static int install(struct resources *resources, struct compiled_plan *plan, __u64 key, __u32 serial,
                   struct error *error)
{
    struct plan *head = &plan->head;
    /* The launcher wrote the head, so every field that says whom it binds is overwritten. */
    head->key = key;
    head->serial = serial;
    head->id = resources->id;
    head->outer = resources->outer;
    head->slot = resources->slot;
    head->replacement = head->launcher = head->scope = head->born = 0;
    head->flags &=
        PLAN_AUDIT | PLAN_LOG_ALLOWED | PLAN_LINKED_WRITES | PLAN_STAYS | PLAN_LOG_CHANGES;
    head->flags |= resources->plan ? PLAN_REMOVED_LINKS : PLAN_UNPROVEN;
    int result = plan_install(&resources->programs, plan, error);
    /* Taking the entries out again needs only their keys. */
    for (size_t kind = 0; kind < TABLE_COUNT; kind++)
        free(TAKE_PTR(plan->tables[kind].values));
    return result;
}

static void uninstall(const struct resources *resources, struct compiled_plan **plan)
{
    if (*plan)
        plan_uninstall(&resources->programs, *plan);
    plan_free(plan);
}

static int write_inherited(const struct resources *resources, __u64 key, struct error *error)
{
    const struct inherited_files *files = &resources->inherited;
    for (size_t i = 0; i < files->count; i++) {
        struct control arguments = {.slot = resources->slot,
                                    .number = key,
                                    .index = (__u16)i,
                                    .fd = files->fds[i],
                                    .rights = files->rights[i]};
        int result = programs_control(&resources->programs, CONTROL_INHERIT, &arguments);
        if (result < 0)
            return error_set(error, -result,
                             "cannot give the command's descriptors to the kernel: %s",
                             strerror(-result));
    }
    return 0;
}

int resources_set_inherited(struct resources *resources, struct inherited_files *files,
                            struct error *error)
{
    __u64 key = (resources->replacement ? resources->replacement : resources->plan)->head.key;
    if (resources->inherited.count) {
        struct control none = {.slot = resources->slot, .number = key, .fd = -1};
        if (programs_control(&resources->programs, CONTROL_INHERIT, &none) < 0)
            return error_set(error, ENOENT, "the sandbox is gone");
        /* Otherwise a running hook could pair an old inode with a new file's rights. */
        plan_wait_for_readers();
        inherited_files_close(&resources->inherited);
    }
    resources->inherited = *files;
    files->count = 0;
    return write_inherited(resources, key, error);
}

/* The first plan stays to the end, since it is where the kernel looks for its replacement. */
static int replace(struct resources *resources, struct compiled_plan **plan, struct error *error)
{
    struct control arguments = {.slot = resources->slot};
    (void)programs_control(&resources->programs, CONTROL_BEGIN_RELOAD, &arguments);
    arguments.number = REPLACEMENT_KEY(arguments.serial);
    int result = install(resources, *plan, arguments.number, arguments.serial, error);
    if (result < 0)
        return result;
    result = write_inherited(resources, arguments.number, error);
    if (result == 0 && programs_control(&resources->programs, CONTROL_REPLACE, &arguments) < 0)
        result = error_set(error, ENOENT, "the sandbox is gone");
    if (result < 0) {
        uninstall(resources, plan);
        return result;
    }
    if (resources->replacement)
        plan_wait_for_readers();
    uninstall(resources, &resources->replacement);
    resources->replacement = TAKE_PTR(*plan);
    return 0;
}

int resources_install(struct resources *resources, struct compiled_plan *plan, struct error *error)
{
    AUTO(plan_free) struct compiled_plan *given = plan;
    bool is_reload = resources->plan;
    int result = reserve(resources, given, error);
    if (result == 0 && is_reload)
        result = replace(resources, &given, error);
    else if (result == 0 &&
             (result = install(resources, given, resources->id, resources->serial, error)) == 0)
        resources->plan = TAKE_PTR(given);
    struct error ignored;
    if (result < 0 || is_reload)
        (void)reserve(resources, NULL, &ignored);
    return result;
}

struct limit_counts resources_end(struct resources *resources)
{
    struct limit_counts outcome = {0};
    if (resources->is_limited)
        outcome = cgroup_count_limits(resources->cgroup);
    (void)cgroup_destroy(resources->programs.cgroup, resources->cgroup_name);
    return outcome;
}

void resources_close(struct resources *resources)
{
    ring_close(&resources->ring);
    close_fd(&resources->cgroup);
    struct slot slot = {0};
    if (empty_slot(&resources->programs, resources->slot, &slot)) {
        uninstall(resources, &resources->plan);
        uninstall(resources, &resources->replacement);
        release_slot(&resources->programs, resources->slot);
    }
    plan_free(&resources->plan);
    plan_free(&resources->replacement);
    inherited_files_close(&resources->inherited);
    free(TAKE_PTR(resources->cgroup_name));
    programs_close(&resources->programs);
}

int resources_limit_core_dumps(const struct resources *resources, pid_t pid, struct error *error)
{
    if (resources->plan->head.flags & PLAN_AUDIT)
        return 0;
    /* A pattern that cannot be read may name a handler. */
    AUTO_CLOSE int pattern = open("/proc/sys/kernel/core_pattern", O_RDONLY | O_CLOEXEC);
    char first;
    if (read(pattern, &first, 1) == 1 && first != '|')
        return 0;
    /* The kernel takes exactly 1, and not 0, to mean that no handler may be run. */
    const struct rlimit one = {1, 1};
    return prlimit(pid, RLIMIT_CORE, &one, NULL) < 0 ? error_errno(error, "cannot limit core dumps")
                                                     : 0;
}
