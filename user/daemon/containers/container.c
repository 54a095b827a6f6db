#include "daemon/containers/container.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/epoll.h>

#include "daemon/containers/record.h"
#include "daemon/containers/rules.h"
#include "daemon/scope.h"
#include "engine/privileged/install.h"
#include "policy/copies.h"

static void watch(const struct daemon *daemon, const struct container *container, int fd,
                  uint32_t events)
{
    struct epoll_event event = {.events = events, .data.u32 = container->slot};
    (void)epoll_ctl(daemon->containers.events, EPOLL_CTL_ADD, fd, &event);
}

/* close(2) would not do this while a child still has the descriptor. */
static void unwatch(const struct daemon *daemon, int fd)
{
    (void)epoll_ctl(daemon->containers.events, EPOLL_CTL_DEL, fd, NULL);
}

/* A slot that is in use but has no record is left alone, since its tasks may still run. */
static int claim_slot(struct daemon *daemon, __u64 key, __u32 *out, struct error *error)
{
    const struct loaded_programs *programs = &daemon->programs;
    for (__u32 index = 0; index < MAX_CONTAINERS; index++) {
        struct slot slot;
        *out = FIRST_CONTAINER_SLOT + index;
        if (daemon->containers.all[index] || programs_read_slot(programs, *out, &slot) < 0 ||
            slot.cgroup)
            continue;
        scope_clear_slot(programs, *out);
        struct control binding = {.slot = *out, .number = key};
        return programs_control(programs, CONTROL_BIND_CONTAINER, &binding) < 0
                   ? error_set(error, EIO, "cannot give it to the kernel")
                   : 0;
    }
    return error_set(error, ENOSPC, "%d containers are bound, which is the limit", MAX_CONTAINERS);
}

int container_switch_plan(struct daemon *daemon, const struct container *container, __u64 key,
                          struct error *error)
{
    struct control arguments = {.slot = container->slot, .number = key};
    if (programs_control(&daemon->programs, CONTROL_REPLACE, &arguments) == 0)
        return 0;
    const struct container_place *place = &container->place;
    AUTO_FREE struct plan *entry = xcalloc(1, sizeof(*entry));
    entry->key = entry->id = CONTAINER_KEY(place->cgroup_id);
    entry->replacement = key;
    entry->slot = container->slot;
    /* In the same step, so that the tasks of a running one are adopted even if the daemon dies. */
    entry->container =
        (struct container_entry){.adopts_before = place->runtime_root == NO_MOUNT ? UINT64_MAX : 0,
                                 .mount_namespace = place->mount_namespace,
                                 .runtime_root = place->runtime_root};
    return map_update(daemon->programs.maps[MAP_PLANS], &entry->key, entry, BPF_NOEXIST) < 0
               ? error_errno(error, "cannot give it to the kernel")
               : 0;
}

struct container *container_open(struct daemon *daemon, struct container_place *place,
                                 struct error *error)
{
    __u64 key = CONTAINER_KEY(place->cgroup_id);
    AUTO_FREE struct plan *entry = xcalloc(1, sizeof(*entry));
    if (map_lookup(daemon->programs.maps[MAP_PLANS], &key, entry) < 0 &&
        claim_slot(daemon, key, &entry->slot, error) < 0)
        return NULL;
    struct slot slot = {0};
    (void)programs_read_slot(&daemon->programs, entry->slot, &slot);
    struct container *container = xcalloc(1, sizeof(*container));
    *container = (struct container){
        .place = *place,
        .slot = entry->slot,
        .cgroup_events = place_open_cgroup_file(place, "cgroup.events"),
        /* The first is the plan in force, even if that daemon died during a reload. */
        .earlier_plans = {(__u32)entry->replacement,
                          slot.reloads[slot.reloads[0] == (__u32)entry->replacement]},
        .ring = {.fd = -1},
    };
    *place = (struct container_place){0};
    daemon->containers.all[container->slot - FIRST_CONTAINER_SLOT] = container;
    /* Without a ring its events are counted as lost, and its rules still hold. */
    if (ring_open(&daemon->programs, container->slot, slot.serial, &container->ring, error) < 0)
        report("warning: container %.64s: %s", container->place.oci.id, error->text);
    /* The main loop reaps that child, whose pid may then become a gateway's. */
    container->ring.placer = 0;
    watch(daemon, container, container->ring.fd, EPOLLIN);
    watch(daemon, container, container->cgroup_events, EPOLLPRI);
    return container;
}

bool container_has_ended(const struct container *container)
{
    char events[64] = "";
    if (pread(container->cgroup_events, events, sizeof(events) - 1, 0) >= 0)
        return strstr(events, "populated 0");
    /* The descriptor may be missing only because the daemon has too many. */
    AUTO_CLOSE int again = place_open_cgroup_file(&container->place, "cgroup.events");
    return again < 0 && errno == ENOENT;
}

bool container_is_in(const struct container *container, const char *scope)
{
    return scope && container->rules.name && !strcmp(container->rules.name, scope);
}

bool container_drain(struct daemon *daemon, struct container *container)
{
    struct event_sink *sink = &container->sink;
    if (!sink->logger)
        return false;
    int gateway = event_sink_gateway_fd(sink, 0);
    event_sink_drain_gateways(sink);
    if (gateway >= 0 && sink->has_died[0])
        unwatch(daemon, gateway);
    container->wants_flush = true;
    return scope_drain_ring(&daemon->programs, container->slot, &container->ring, sink);
}

static void stop_gateway(const struct daemon *daemon, struct container *container)
{
    unwatch(daemon, event_sink_gateway_fd(&container->sink, 0));
    event_sink_stop_gateway(&container->sink, 0);
}

void container_end_log(struct daemon *daemon, struct container *container)
{
    struct event_sink *sink = &container->sink;
    if (!sink->logger)
        return;
    (void)container_drain(daemon, container);
    stop_gateway(daemon, container);
    event_sink_end(sink, &(struct exit_event){0});
    /* A scope's counters must not fall when one of its containers ends. */
    struct scope *scope = scope_find(daemon, container->rules.name);
    for (size_t i = 0; scope && i < VERDICT_COUNT; i++)
        scope->sink.verdicts[i] += sink->verdicts[i];
    if (scope)
        scope->sink.lost += sink->lost;
    event_sink_free(sink);
}

void container_switch_log(struct daemon *daemon, struct container *container,
                          const struct host_scope *next)
{
    struct host_scope *rules = &container->rules;
    bool is_same = next->name ? container_is_in(container, next->name) : !rules->name;
    if (container->sink.logger && is_same && rules->audit == next->audit)
        return;
    container_end_log(daemon, container);
    free(rules->name);
    rules->name = xstrdup_or_null(next->name);
    rules->audit = next->audit;
    event_sink_init(&container->sink, &rules->policy,
                    &(struct logger_options){.fd = rules->name ? daemon->log.fd : -1,
                                             .sandbox = rules->name,
                                             .container = container->place.oci.id,
                                             .audit = rules->audit,
                                             .is_scope = true});
    logger_start(container->sink.logger,
                 &(struct start_event){.engine = "bpf", .workspace = next->policy.workspace});
    const struct scope *scope = scope_find(daemon, rules->name);
    if (scope)
        VECTOR_FOR_EACH (follower, &scope->sink.followers)
            event_sink_add_follower(&container->sink, fcntl(follower->socket, F_DUPFD_CLOEXEC, 0));
}

static const char *text_of(const struct policy *policy, const char *path)
{
    const struct file_copy *copy = copies_find(&policy->copies, path);
    return copy ? buffer_text(&copy->bytes) : "";
}

static bool have_same_text(const struct policy *one, const struct policy *other, const char *path)
{
    return !strcmp(text_of(one, path), text_of(other, path));
}

/* Its listeners and its connections are in the container's network, under the cluster's rules. */
static int start_gateway(const struct host_scope *rules, int network, struct gateway_link **out,
                         struct error *error)
{
    AUTO_CLOSE int own = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (own < 0 || setns(network, CLONE_NEWNET) < 0)
        return error_errno(error, "cannot enter its network namespace");
    struct gateway_options options = {.hosts = text_of(&rules->policy, "/etc/hosts"),
                                      .resolv_conf = text_of(&rules->policy, "/etc/resolv.conf")};
    int result = scope_start_gateway(rules, options, out, error);
    if (setns(own, CLONE_NEWNET) < 0) {
        report("cannot leave a container's network namespace: %s", strerror(errno));
        _exit(EXIT_REFUSED);
    }
    return result;
}

int container_update_gateway(struct daemon *daemon, struct container *container,
                             const struct host_scope *next, int network, struct error *error)
{
    struct event_sink *sink = &container->sink;
    bool is_needed = next->name && !next->fault && gateway_is_needed(&next->policy, next->audit);
    if (!is_needed || sink->has_died[0] ||
        !have_same_text(&container->rules.policy, &next->policy, "/etc/hosts") ||
        !have_same_text(&container->rules.policy, &next->policy, "/etc/resolv.conf"))
        stop_gateway(daemon, container);
    if (!is_needed)
        return 0;
    if (sink->gateways[0])
        return gateway_reload(sink->gateways[0], &next->policy, error);
    int result = start_gateway(next, network, &sink->gateways[0], error);
    watch(daemon, container, event_sink_gateway_fd(sink, 0), EPOLLIN);
    return result;
}

void container_warn(struct container *container, const char *kind, const char *format, ...)
{
    AUTO_BUFFER struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_printf(&text, "container %.64s ", container->place.oci.id);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    report("warning: %s", text.data);
    if (container->sink.logger)
        event_sink_warning(&container->sink,
                           &(struct warning_event){kind, container->place.oci.id, text.data});
    container->wants_flush = true;
}

void container_close(struct daemon *daemon, struct container *container)
{
    container_end_log(daemon, container);
    daemon->containers.all[container->slot - FIRST_CONTAINER_SLOT] = NULL;
    unwatch(daemon, container->ring.fd);
    unwatch(daemon, container->cgroup_events);
    ring_close(&container->ring);
    close_fd(&container->cgroup_events);
    plan_free(&container->plan);
    host_scope_free(&container->rules);
    place_free(&container->place);
    free(container);
}

void container_release(struct daemon *daemon, struct container *container)
{
    container_end_log(daemon, container);
    plan_forget(&daemon->programs, CONTAINER_KEY(container->place.cgroup_id));
    rules_retire(&daemon->containers, container);
    scope_clear_slot(&daemon->programs, container->slot);
    daemon->containers.has_spare_ring[container->slot - FIRST_CONTAINER_SLOT] = true;
    record_remove(&container->place);
    container_close(daemon, container);
}
