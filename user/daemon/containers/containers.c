#include "daemon/containers/containers.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/path.h"
#include "daemon/containers/container.h"
#include "daemon/containers/discovery.h"
#include "daemon/containers/record.h"
#include "daemon/containers/rules.h"
#include "daemon/scope.h"
#include "engine/privileged/pins.h"

enum {
    EVENTS_PER_WAIT = 64,
    RINGS_PER_SECOND = 8, /* removing a ring waits for an RCU grace period */
    RETRY_MS = 30 * 1000,
    ALREADY_BOUND = 1,
};

/* A runtime may give a container the cgroup of one that has only just ended. */
static int make_way(struct daemon *daemon, const struct container_place *place, struct error *error)
{
    CONTAINERS_FOR_EACH (other, &daemon->containers) {
        const struct container_place *old = &other->place;
        if (!path_covers(old->cgroup_path, place->cgroup_path) &&
            !path_covers(place->cgroup_path, old->cgroup_path))
            continue;
        if (old->oci.pid == place->oci.pid && !strcmp(old->oci.id, place->oci.id))
            return ALREADY_BOUND;
        if (!container_has_ended(other) &&
            (old->cgroup_id != place->cgroup_id || place_has_first_process(old)))
            return error_set(error, EBUSY, "it shares the cgroup %s with the container %.64s",
                             old->cgroup_path, old->oci.id);
        container_release(daemon, other);
    }
    return 0;
}

/* Gives 0 and the container, ALREADY_BOUND or -errno. `hook` is as for place_find. */
static int open_new(struct daemon *daemon, struct oci_container *oci, pid_t hook,
                    struct container **out, struct error *error)
{
    AUTO(place_free) struct container_place place = {0};
    int result = place_find(oci, hook, &place, error);
    if (result || (result = make_way(daemon, &place, error)) ||
        (result = record_write(&place, error)))
        return result;
    if ((*out = container_open(daemon, &place, error)))
        return 0;
    record_remove(&place);
    return -ENOSPC;
}

static int bind_starting(struct daemon *daemon, struct oci_container *oci, pid_t hook,
                         const struct host_scope *rival, struct error *error)
{
    if (rival)
        return error_set(
            error, EINVAL,
            "the scope %s would be enforced on it too, and a container has one; add an "
            "exemption to either",
            rival->name);
    if (!oci->root)
        return error_set(error, EINVAL,
                         "it is not being created; make this a createRuntime hook. A container "
                         "that is restored from a checkpoint cannot be bound");
    if (!daemon->has_programs)
        return error_set(error, ENOENT, "the programs were unloaded; run 'bpfsbx reload'");
    if (!hook)
        return error_set(error, ESRCH,
                         "the daemon cannot see the runtime's processes; give its pod hostPID");
    struct container *container = NULL;
    int result = open_new(daemon, oci, hook, &container, error);
    if (result == 0 && (result = rules_apply_first(daemon, container, error)) < 0)
        container_release(daemon, container);
    return result < 0 ? result : 0;
}

int containers_bind(struct daemon *daemon, struct oci_container *oci, pid_t hook,
                    struct error *error)
{
    const struct host_scope *rival = NULL;
    const struct host_scope *scope = oci_find_scope(daemon->config, oci, &rival);
    AUTO_FREE char *id = xstrdup(oci->id);
    int result = scope ? bind_starting(daemon, oci, hook, rival, error) : 0;
    if (result == 0)
        return 0;
    daemon->containers.failures++;
    error_format(error, "scope %s: %s", scope->name, error->text);
    report("warning: container %.64s may not start: %s", id, error->text);
    return result;
}

static void adopt_tasks(const struct daemon *daemon, const struct container *container, bool all)
{
    (void)programs_control(&daemon->programs, CONTROL_ADOPT_TASKS,
                           &(struct control){.slot = container->slot, .number = all});
}

static void warn_of_unbound(struct daemon *daemon, const struct host_scope *config, const char *id,
                            const char *cause)
{
    AUTO_FREE char *text = xasprintf("container %.64s is in the scope %s, and runs unconfined: %s",
                                     id, config->name, cause);
    daemon->containers.failures++;
    daemon->containers.has_failed_search = true;
    report("warning: %s", text);
    struct scope *scope = scope_find(daemon, config->name);
    if (scope)
        event_sink_warning(&scope->sink, &(struct warning_event){"container-unbound", id, text});
}

static void bind_running(struct daemon *daemon, const struct host_config *config,
                         struct oci_container *oci)
{
    const struct host_scope *scope = oci_find_scope(config, oci, NULL);
    AUTO_FREE char *id = xstrdup(oci->id);
    struct container *container = NULL;
    struct error error;
    pid_t pid = oci->pid;
    if (scope && open_new(daemon, oci, 0, &container, &error) < 0 && getpgid(pid) >= 0)
        warn_of_unbound(daemon, scope, id, error.text);
    if (!container)
        return;
    rules_apply(daemon, container, config);
    daemon->containers.bound_late++;
    daemon->containers.needs_generation = true;
    container_warn(container, "bound-late",
                   "ran unconfined until now, so start it again if you do not trust it. Unless its "
                   "scope is new, its runtime lacks the hook");
}

static bool has_container_scope(const struct host_config *config)
{
    VECTOR_FOR_EACH (scope, &config->scopes)
        if (scope->match.kind == MATCH_CONTAINER)
            return true;
    return false;
}

static void bind_all_running(struct daemon *daemon, const struct host_config *config)
{
    struct containers *containers = &daemon->containers;
    if (containers->has_failed_search && !clock_until(containers->next_retry_ms))
        hash_table_clear(&containers->seen);
    if (!containers->seen.entries.count) {
        containers->has_failed_search = false;
        containers->next_retry_ms = clock_now_ms() + RETRY_MS;
    }
    oci_list found = {0};
    if (has_container_scope(config))
        found = discovery_find_new(&containers->seen, &containers->has_failed_search);
    VECTOR_FOR_EACH (oci, &found) {
        bind_running(daemon, config, oci);
        oci_container_free(oci);
    }
    free(found.items);
}

static void recover(struct daemon *daemon)
{
    place_list places = record_read_all();
    VECTOR_FOR_EACH (place, &places) {
        struct error error;
        if (!container_open(daemon, place, &error))
            report("warning: container %.64s: %s", place->oci.id, error.text);
        place_free(place);
    }
    free(places.items);
    /* The last daemon may have stopped before it discarded them. */
    for (__u32 i = 0; i < MAX_CONTAINERS; i++)
        daemon->containers.has_spare_ring[i] = ring_id(&daemon->programs, FIRST_CONTAINER_SLOT + i);
}

/* A pod has a cgroup namespace of its own, from which other pods' cgroups have no path. */
static void join_cgroup_namespace_of_host(void)
{
    AUTO_CLOSE int cgroups = open("/proc/1/ns/cgroup", O_RDONLY | O_CLOEXEC);
    (void)setns(cgroups, CLONE_NEWCGROUP);
}

void containers_follow(struct daemon *daemon, const struct host_config *config, bool adopts_all)
{
    struct containers *containers = &daemon->containers;
    if (has_container_scope(config))
        join_cgroup_namespace_of_host();
    if (!containers->are_recovered)
        recover(daemon);
    containers->are_recovered = true;
    CONTAINERS_FOR_EACH (container, containers) {
        rules_apply(daemon, container, config);
        if (container_has_ended(container))
            container_release(daemon, container);
        else if (adopts_all)
            adopt_tasks(daemon, container, true);
    }
    hash_table_clear(&containers->seen);
    bind_all_running(daemon, config);
    rules_remove_retired(daemon);
}

void containers_end_adoption(struct daemon *daemon)
{
    CONTAINERS_FOR_EACH (container, &daemon->containers)
        adopt_tasks(daemon, container, false);
    daemon->containers.needs_generation = false;
}

/* Until now, the next container could take one over and not wait for its own. */
static void discard_spare_rings(struct daemon *daemon)
{
    struct containers *containers = &daemon->containers;
    size_t left = RINGS_PER_SECOND;
    for (__u32 i = 0; i < MAX_CONTAINERS && left; i++) {
        if (containers->has_spare_ring[i] && !containers->all[i]) {
            ring_discard(&daemon->programs, FIRST_CONTAINER_SLOT + i);
            left--;
        }
        containers->has_spare_ring[i] = false;
    }
}

bool containers_tend(struct daemon *daemon)
{
    if (!daemon->has_programs)
        return false;
    discard_spare_rings(daemon);
    /* The kernel may not signal a cgroup's end if the cgroup is removed at once. */
    CONTAINERS_FOR_EACH (container, &daemon->containers) {
        container->wants_flush = true;
        if (container_has_ended(container))
            container_release(daemon, container);
        else if (container->sink.has_died[0])
            rules_apply(daemon, container, daemon->config);
    }
    rules_remove_retired(daemon);
    bind_all_running(daemon, daemon->config);
    return daemon->containers.needs_generation;
}

bool containers_serve(struct daemon *daemon)
{
    struct epoll_event events[EVENTS_PER_WAIT];
    int count = epoll_wait(daemon->containers.events, events, EVENTS_PER_WAIT, 0);
    bool has_more = count == EVENTS_PER_WAIT;
    for (int i = 0; i < count; i++) {
        struct container *container =
            daemon->containers.all[events[i].data.u32 - FIRST_CONTAINER_SLOT];
        if (container && events[i].events & EPOLLPRI && container_has_ended(container))
            container_release(daemon, container);
        else if (container)
            has_more |= container_drain(daemon, container);
    }
    return has_more;
}

bool containers_may_hold(const struct containers *containers, pid_t pid)
{
    AUTO_FREE char *cgroup = NULL;
    for (size_t i = 0; i < MAX_CONTAINERS; i++) {
        const struct container *container = containers->all[i];
        if (!container || !container->rules.name)
            continue;
        cgroup = cgroup ? cgroup : cgroup_of_process(pid);
        if (!cgroup || path_covers(container->place.cgroup_path, cgroup))
            return true;
    }
    return false;
}

int containers_flush(struct containers *containers)
{
    int wait_ms = -1;
    CONTAINERS_FOR_EACH (container, containers) {
        int own_ms = container->wants_flush && container->sink.logger
                         ? event_sink_flush(&container->sink)
                         : -1;
        container->wants_flush = own_ms >= 0;
        wait_ms = clock_sooner(wait_ms, own_ms);
    }
    return wait_ms;
}

void containers_end_logs(struct daemon *daemon)
{
    rules_remove_retired(daemon);
    CONTAINERS_FOR_EACH (container, &daemon->containers)
        container_end_log(daemon, container);
}

void containers_close(struct daemon *daemon)
{
    struct containers *containers = &daemon->containers;
    rules_remove_retired(daemon);
    CONTAINERS_FOR_EACH (container, containers)
        container_close(daemon, container);
    containers->size = (struct plan_size){0};
    containers->are_recovered = false;
}
