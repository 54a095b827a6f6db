#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "engine/helper/helper.h"
#include "engine/privileged/watchdog.h"

struct local_keeper {
    struct keeper base;
    struct cell cell;
    struct watchdog watchdog;
};

static struct cell *cell_of(struct keeper *keeper)
{
    return &((struct local_keeper *)keeper)->cell;
}

static struct watchdog *watchdog_of(struct keeper *keeper)
{
    return &((struct local_keeper *)keeper)->watchdog;
}

static int local_limit(struct keeper *keeper, enum cgroup_limit kind, uint64_t value,
                       struct error *error)
{
    return cell_limit(cell_of(keeper), kind, value, error);
}

static int local_install(struct keeper *keeper, struct compiled_plan *plan, struct error *error)
{
    return cell_install(cell_of(keeper), plan, error);
}

static int local_make_user_namespace(struct keeper *keeper, int *fd, struct error *error)
{
    (void)keeper;
    (void)error;
    *fd = -1;
    return 0;
}

/* Being born in the cgroup spares the grace period that a move into it waits for. */
static pid_t local_fork(struct keeper *keeper, bool wants_pid_namespace, struct error *error)
{
    struct clone_args arguments = {.flags =
                                       CLONE_INTO_CGROUP | (wants_pid_namespace ? CLONE_NEWPID : 0),
                                   .exit_signal = SIGCHLD,
                                   .cgroup = (__u64)cell_of(keeper)->cgroup};
    int result = cell_limit_core_dumps(cell_of(keeper), 0, error);
    /* A pid namespace ends with its first process, which dies with the launcher. */
    if (result == 0 && !wants_pid_namespace)
        result = watchdog_start(watchdog_of(keeper), cell_of(keeper)->cgroup, error);
    if (result < 0)
        return result;
    pid_t pid = (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
    return pid < 0 ? error_errno(error, "cannot start a process in the sandbox%s",
                                 wants_pid_namespace ? ", with a pid namespace" : "")
                   : pid;
}

static int local_drain(struct keeper *keeper)
{
    const struct keeper_listener *listener = &keeper->listener;
    bool has_more = ring_drain(&cell_of(keeper)->ring, listener->on_event, listener->context);
    uint64_t lost = ring_take_lost(&cell_of(keeper)->engine, cell_of(keeper)->slot);
    if (lost)
        listener->on_lost(listener->context, lost);
    return has_more;
}

static struct cell_outcome local_close(struct keeper *keeper)
{
    struct cell_outcome outcome = cell_end(cell_of(keeper));
    watchdog_stop(watchdog_of(keeper));
    while (local_drain(keeper))
        continue;
    cell_close(cell_of(keeper));
    free(keeper);
    return outcome;
}

int keeper_open_local(enum engine_kind kind, const struct slot_record *record, struct keeper **out,
                      struct error *error)
{
    static const struct keeper_methods methods = {
        local_limit, local_install, local_make_user_namespace,
        local_fork,  local_drain,   local_close};
    AUTO_FREE struct local_keeper *keeper = xcalloc(1, sizeof(*keeper));
    int result = cell_open(kind, record, &keeper->cell, error);
    if (result < 0)
        return result;
    keeper->base = (struct keeper){.methods = &methods,
                                   .kind = keeper->cell.engine.kind,
                                   .is_new = keeper->cell.engine.is_new,
                                   .fd = keeper->cell.ring.fd};
    *out = &TAKE_PTR(keeper)->base;
    return 0;
}
