/*
 * Putting a configuration in force. The daemon installs every new plan beside the old, switches to
 * them with one write to a map, and then removes the old ones.
 */
#include <fcntl.h>

#include "daemon/containers/container.h"
#include "daemon/generation.h"
#include "daemon/scope.h"
#include "daemon/upgrade.h"
#include "engine/privileged/install.h"
#include "engine/privileged/pins.h"

/* The next generation's scopes, by index. A scope that goes on is shared with daemon->scopes. */
struct change {
    struct generation next;
    struct scope *scopes[MAX_SCOPES];
    const struct host_scope *configs[MAX_SCOPES];
    struct compiled_plan *plans[MAX_SCOPES];
};

void daemon_notice_unload(struct daemon *daemon)
{
    if (!daemon->has_programs || faccessat(daemon->programs.cgroup, "cgroup.procs", F_OK, 0) == 0)
        return;
    containers_close(daemon);
    for (size_t i = 0; i < MAX_SCOPES; i++) {
        if (daemon->scopes[i])
            report("the programs were unloaded, so the scope %s is lifted until a reload",
                   daemon->scopes[i]->name);
        scope_close(&daemon->scopes[i]);
    }
    programs_close(&daemon->programs);
    daemon->has_programs = false;
}

static int open_programs(struct daemon *daemon, bool has_scopes, struct error *error)
{
    daemon_notice_unload(daemon);
    if (daemon->has_programs)
        return 0;
    struct loaded_programs programs;
    int result = programs_open(&programs, has_scopes, error);
    if (result < 0 && has_scopes)
        return error_set(error, -result, "host scopes need the bpf engine: %s", error->text);
    if (result == -EOPNOTSUPP) {
        report("warning: callers get only resource limits from this daemon, since %s", error->text);
        return 0;
    }
    if (result < 0)
        return result;
    daemon->programs = programs;
    daemon->has_programs = true;
    if (programs_control(&programs, CONTROL_BECOME_DAEMON, &(struct control){0}) < 0)
        return error_set(error, ENOMEM, "cannot keep the daemon outside its own scopes");
    clients_renew_helper(&daemon->clients);
    generation_purge(&programs);
    return 0;
}

static int prepare_scope(struct daemon *daemon, struct change *change,
                         const struct host_scope *config, size_t position, struct error *error)
{
    const struct host *table = &change->next.table;
    __u32 index = change->next.indexes[position];
    struct scope *scope = daemon->scopes[index];
    struct slot slot = {0};
    (void)programs_read_slot(&daemon->programs, MAX_SANDBOXES + index, &slot);
    if (table->born[index] == table->generation || !slot.serial)
        scope_clear_slot(&daemon->programs, MAX_SANDBOXES + index);
    if (!scope || scope->identity != table->identity[index] ||
        scope->config->audit != config->audit)
        scope = scope_open(daemon, config, index, table->identity[index], error);
    if (!scope)
        return -EIO;
    change->scopes[index] = scope;
    change->configs[index] = config;
    if (config->match.kind == MATCH_CONTAINER)
        return 0;
    int result =
        scope_prepare(&daemon->programs, scope, config, table,
                      generation_partners(&change->next, position), &change->plans[index], error);
    return result < 0 ? error_set(error, -result, "scope %s: %s", config->name, error->text) : 0;
}

static void discard(struct daemon *daemon, struct change *change)
{
    for (size_t i = 0; i < MAX_SCOPES; i++) {
        if (change->plans[i])
            plan_uninstall(&daemon->programs, change->plans[i]);
        plan_free(&change->plans[i]);
        if (change->scopes[i] != daemon->scopes[i])
            scope_close(&change->scopes[i]);
    }
}

static void commit(struct daemon *daemon, struct change *change, __u32 was_active)
{
    const struct loaded_programs *programs = &daemon->programs;
    for (__u32 i = 0; i < MAX_SCOPES; i++) {
        struct scope **old = &daemon->scopes[i];
        if (*old)
            (void)scope_drain(programs, *old);
        if (*old && *old != change->scopes[i]) {
            CONTAINERS_FOR_EACH (container, &daemon->containers)
                if (container_is_in(container, (*old)->name))
                    event_sink_drop_followers(&container->sink);
            scope_switch(programs, *old, NULL, NULL);
            event_sink_end(&(*old)->sink, &(struct exit_event){0});
            scope_close(old);
        }
        if ((*old = change->scopes[i])) {
            scope_switch(programs, *old, change->configs[i], change->plans[i]);
        } else if (was_active >> i & 1) {
            scope_clear_slot(programs, MAX_SANDBOXES + i);
            ring_discard(programs, MAX_SANDBOXES + i);
        }
    }
}

int daemon_apply(struct daemon *daemon, const struct host_config *config, bool with_containers,
                 struct error *error)
{
    int result = open_programs(daemon, config->scopes.count, error);
    if (result < 0 || !daemon->has_programs)
        return result;
    struct host previous;
    if ((result = upgrade_inherit(&previous, error)) < 0)
        return result;
    struct change change = {.next = generation_plan(&previous, config)};
    for (size_t i = 0; result == 0 && i < config->scopes.count; i++)
        result = prepare_scope(daemon, &change, &config->scopes.items[i], i, error);
    /* First, since a task whose mark names a container without a plan would be killed. */
    __u32 in_force = 0;
    if (result == 0 && with_containers &&
        (result = generation_number(pins_id(), &in_force, error)) == 0)
        containers_follow(daemon, config, !in_force);
    if (result < 0 || (result = generation_publish(&change.next, config, error)) < 0) {
        discard(daemon, &change);
        return result;
    }
    commit(daemon, &change, previous.active);
    containers_end_adoption(daemon);
    if (!daemon->config) {
        generation_purge(&daemon->programs);
        upgrade_retire();
    }
    return 0;
}

void daemon_tend(struct daemon *daemon)
{
    daemon_notice_unload(daemon);
    bool needs_generation = containers_tend(daemon);
    for (size_t i = 0; i < MAX_SCOPES; i++)
        for (size_t k = 0; daemon->scopes[i] && k < GATEWAY_COUNT; k++)
            needs_generation |= daemon->scopes[i]->sink.has_died[k];
    struct error error;
    if (needs_generation && daemon_apply(daemon, daemon->config, false, &error) < 0)
        report("%s", error.text);
}
