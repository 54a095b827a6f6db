#include "engine/limits/limiter.h"

#include <fcntl.h>
#include <string.h>
#include <sys/pidfd.h>

#include "base/file.h"
#include "base/mounts.h"
#include "engine/helper/helper.h"
#include "engine/limits/systemd.h"
#include "engine/privileged/pins.h"
#include "policy/explain.h"

/* The base closes /sys to writing, but the tree may be mounted elsewhere too. */
static int check_out_of_reach(const struct policy *policy, struct error *error)
{
    AUTO(mounts_free) mount_list mounts = {0};
    int result = mounts_read(&mounts);
    if (result < 0)
        return error_set(error, -result, "cannot list the mounts: %s", strerror(-result));
    VECTOR_FOR_EACH (mount, &mounts) {
        AUTO(explanation_free) struct explanation answer = {0};
        if (!strcmp(mount->type, "cgroup2") &&
            explain_file(policy, FILE_OP_WRITE, mount->point, &answer, error) == 0 &&
            answer.allowed)
            return error_set(error, EPERM, "the policy lets the command write the cgroups in %s",
                             mount->point);
    }
    return 0;
}

static void find_own_place(struct limiter *limiter, const char *own)
{
    if (limit_place_find(limiter->tree, own, &limiter->place, &limiter->why_not) == 0) {
        limiter->way = LIMITER_DIRECT;
        limiter->kinds = limiter->place.kinds;
    }
    AUTO_FREE char *manager = limiter->place.parent ? NULL : systemd_find_manager();
    limit_kinds kinds = manager ? limit_kinds_at(limiter->tree, manager) : 0;
    if (kinds && limit_check_departure(limiter->tree, own, manager, &limiter->why_not) == 0 &&
        limit_bounds_read(limiter->tree, own, manager, &limiter->place.bounds, &limiter->why_not) ==
            0) {
        limiter->way = LIMITER_SYSTEMD;
        limiter->kinds = kinds;
    }
    if (limiter->way != LIMITER_NONE)
        error_format(&limiter->why_not, "its controller is not delegated to you");
}

static void find_helper(struct limiter *limiter, bool may_use_sudo)
{
    if ((limiter->helper = helper_connect_to_daemon()) >= 0) {
        limiter->way = LIMITER_DAEMON;
        return;
    }
    struct error failure;
    bool has_sudo = helper_find_sudo(&failure);
    limiter->would_use_sudo = has_sudo && !may_use_sudo;
    if (has_sudo && may_use_sudo && (limiter->helper = helper_start_with_sudo(&failure)) >= 0)
        limiter->way = LIMITER_SUDO;
    else if (!limiter->would_use_sudo)
        error_format(&limiter->why_not, "%s, so it needs root, and %s", limiter->why_not.text,
                     failure.text);
}

struct limiter *limiter_open(limit_kinds wanted, const struct policy *policy, bool may_use_sudo)
{
    struct limiter *limiter = xcalloc(1, sizeof(*limiter));
    limiter->helper = -1;
    limiter->tree = cgroup_tree_open(&limiter->why_not);
    if (limiter->tree < 0 || (policy && check_out_of_reach(policy, &limiter->why_not) < 0))
        return limiter;
    if (faccessat(limiter->tree, ".", W_OK, 0) < 0 && errno == EROFS) {
        error_format(&limiter->why_not, "the cgroup tree is read-only, as in a container");
        return limiter;
    }
    AUTO_FREE char *own = cgroup_of_process(getpid());
    limit_kinds of_machine = limit_kinds_at(limiter->tree, "/");
    error_format(&limiter->why_not, "this process's cgroup is hidden from it");
    if (own)
        find_own_place(limiter, own);
    if (own && wanted & of_machine & ~limiter->kinds && geteuid() != 0)
        find_helper(limiter, may_use_sudo);
    if (limiter->helper >= 0)
        limiter->kinds = of_machine;
    limiter->absent = ALL_LIMITS & ~of_machine;
    return limiter;
}

static int move(const struct limiter *limiter, pid_t child, struct error *error)
{
    AUTO_FREE char *number = xasprintf("%d", child);
    int result = file_write_at(limiter->cgroup.tasks, "cgroup.procs", number);
    return result < 0 ? error_set(error, -result, "cannot move the sandbox into its cgroup: %s",
                                  strerror(-result))
                      : 0;
}

/* The move comes first, since a scope can pass on controllers only once it has no tasks itself. */
static int apply_here(struct limiter *limiter, const struct limit_values *values, pid_t child,
                      struct error *error)
{
    struct limit_place *place = &limiter->place;
    if (limiter->way == LIMITER_SYSTEMD) {
        if (!(place->parent = systemd_start_scope(child, error)))
            return -EIO;
        place->top = xstrdup(place->parent);
    }
    int result = limit_cgroup_make(limiter->tree, place->parent, &limiter->cgroup, error);
    if (result < 0 || (result = move(limiter, child, error)) < 0)
        return result;
    return limit_cgroup_set(limiter->tree, place, &limiter->cgroup, values, error);
}

/* `sent` is the result of sending the request. A refusal may have arrived even if that failed. */
static int await_reply(int helper, int sent, struct message *reply, struct error *error)
{
    int result = sent < 0 && sent != -ECONNRESET ? sent : message_receive(helper, reply);
    if (result == -EPROTONOSUPPORT)
        return error_set(error, EPROTONOSUPPORT, OTHER_VERSION);
    if (result < 0)
        return error_set(error, ECONNRESET, "the privileged part of bpfsbx went away: %s",
                         strerror(-result));
    return message_take_result(reply, error);
}

static int apply_through_helper(const struct limiter *limiter, const struct limit_values *values,
                                pid_t child, struct error *error)
{
    AUTO_CLOSE int process = pidfd_open(child, 0);
    if (process < 0)
        return error_errno(error, "cannot name the sandbox's first process");
    AUTO(message_free) struct message reply = {0};
    int sent = message_send_struct(limiter->helper, HELPER_LIMIT_PROCESS, values, sizeof(*values),
                                   &process, 1);
    return await_reply(limiter->helper, sent, &reply, error);
}

char *limiter_explain(const struct limiter *limiter, enum cgroup_limit kind)
{
    if (limiter->absent & 1U << kind)
        return xasprintf("cgroup2's %s controller is not available here", cgroup_controller(kind));
    return xstrdup(limiter->why_not.text);
}

void limiter_list(const struct limiter *limiter, limit_kinds kinds, string_list *unenforceable)
{
    for (enum cgroup_limit kind = 0; kind < LIMIT_COUNT; kind++) {
        if (!(kinds & 1U << kind))
            continue;
        AUTO_FREE char *reason = limiter_explain(limiter, kind);
        *VECTOR_PUSH(unenforceable) =
            xasprintf("the %s limit cannot be enforced: %s", cgroup_limit_name(kind), reason);
    }
}

void limiter_apply(struct limiter *limiter, const struct limit_values *values, pid_t child,
                   string_list *unenforceable)
{
    struct limit_values possible = {0};
    for (enum cgroup_limit kind = 0; kind < LIMIT_COUNT; kind++)
        possible.of[kind] = limiter->kinds & 1U << kind ? values->of[kind] : 0;
    if (limit_kinds_of(&possible) &&
        (limiter->helper >= 0 ? apply_through_helper(limiter, &possible, child, &limiter->why_not)
                              : apply_here(limiter, &possible, child, &limiter->why_not)) < 0)
        limiter->kinds = 0;
    limiter_list(limiter, limit_kinds_of(values) & ~limiter->kinds, unenforceable);
}

struct limit_counts limiter_close(struct limiter *limiter)
{
    struct limit_counts counts = limit_cgroup_remove(&limiter->cgroup);
    AUTO(message_free) struct message reply = {0};
    if (limiter->helper >= 0 &&
        await_reply(limiter->helper, message_send(limiter->helper, HELPER_END, NULL, NULL, 0),
                    &reply, &limiter->why_not) == 0 &&
        reply.body.length == sizeof(counts))
        memcpy(&counts, reply.body.data, sizeof(counts));
    close_fd(&limiter->helper);
    close_fd(&limiter->tree);
    limit_place_free(&limiter->place);
    free(limiter);
    return counts;
}
