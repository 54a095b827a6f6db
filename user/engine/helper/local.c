/* Root's launcher is its own helper, which spares each start an exec(2). */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "engine/helper/helper.h"
#include "engine/privileged/resources.h"
#include "engine/privileged/watchdog.h"

struct local_helper {
    struct helper base;
    struct resources resources;
    struct watchdog watchdog;
    bool limits_memory;
};

static struct resources *resources_of(struct helper *helper)
{
    return &((struct local_helper *)helper)->resources;
}

static struct watchdog *watchdog_of(struct helper *helper)
{
    return &((struct local_helper *)helper)->watchdog;
}

static int local_limit(struct helper *helper, enum cgroup_limit kind, uint64_t value,
                       struct error *error)
{
    ((struct local_helper *)helper)->limits_memory |= kind == LIMIT_MEMORY;
    return resources_limit(resources_of(helper), kind, value, error);
}

static int local_install(struct helper *helper, struct compiled_plan *plan, struct error *error)
{
    return resources_install(resources_of(helper), plan, error);
}

static pid_t local_start(struct helper *helper, struct inherited_files *files, child_fn *run,
                         void *context, struct error *error)
{
    int result = resources_limit_core_dumps(resources_of(helper), 0, error);
    if (result == 0)
        result = resources_set_inherited(resources_of(helper), files, error);
    if (result == 0 && !watchdog_of(helper)->pid)
        result = watchdog_start(watchdog_of(helper), resources_of(helper)->cgroup, error);
    if (result < 0)
        return result;
    /* The out-of-memory killer passes over a child that has borrowed its parent's memory. */
    bool may_borrow = !((struct local_helper *)helper)->limits_memory;
    pid_t pid = clone_into_cgroup(resources_of(helper)->cgroup, may_borrow, run, context);
    return pid < 0 ? error_errno(error, "cannot start a process in the sandbox") : pid;
}

static int local_drain(struct helper *helper)
{
    const struct helper_listener *listener = &helper->listener;
    bool has_more = ring_drain(&resources_of(helper)->ring, listener->on_event, listener->context);
    uint64_t lost = ring_take_lost(&resources_of(helper)->programs, resources_of(helper)->slot);
    if (lost)
        listener->on_lost(listener->context, lost);
    return has_more;
}

static void local_flush(struct helper *helper)
{
    for (int round = 0; round < HELPER_FLUSH_ROUNDS && local_drain(helper); round++)
        continue;
}

static struct limit_counts local_close(struct helper *helper)
{
    struct limit_counts outcome = resources_end(resources_of(helper));
    watchdog_stop(watchdog_of(helper));
    while (local_drain(helper))
        continue;
    resources_close(resources_of(helper));
    free(helper);
    return outcome;
}

int helper_open_local(const struct slot_record *record, struct helper **out, struct error *error)
{
    static const struct helper_methods methods = {local_limit, local_install, local_start,
                                                  local_drain, local_flush,   local_close};
    AUTO_FREE struct local_helper *helper = xcalloc(1, sizeof(*helper));
    int result = resources_open(record, &helper->resources, error);
    if (result < 0)
        return result;
    helper->base = (struct helper){.methods = &methods, .fd = helper->resources.ring.fd};
    *out = &TAKE_PTR(helper)->base;
    return 0;
}
