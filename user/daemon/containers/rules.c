#include "daemon/containers/rules.h"

#include "daemon/containers/container.h"
#include "daemon/loader.h"
#include "engine/privileged/install.h"
#include "policy/builder.h"

enum {
    MAX_RETIRED = 32,
    /* A container's own files may add this fraction of a table to what its policy needs. */
    SHARE_OF_FILES = 64,
    /* This fraction is kept for plans that are being replaced. */
    SHARE_OF_RETIRED = 8,
};

static size_t entries_of(const struct compiled_plan *plan, size_t table)
{
    return plan ? plan->tables[table].count : 0;
}

void rules_retire(struct containers *containers, struct container *container)
{
    for (size_t table = 0; table < TABLE_COUNT; table++)
        containers->size.entries[table] -= entries_of(container->plan, table);
    if (container->plan)
        *VECTOR_PUSH(&containers->retired) = TAKE_PTR(container->plan);
    for (size_t i = 0; i < ARRAY_SIZE(container->earlier_plans); i++) {
        if (container->earlier_plans[i])
            *VECTOR_PUSH(&containers->retired_serials) = container->earlier_plans[i];
        container->earlier_plans[i] = 0;
    }
}

static bool is_retired(const void *context, uint32_t serial)
{
    const struct containers *containers = context;
    VECTOR_FOR_EACH (retired, &containers->retired_serials)
        if (*retired == serial)
            return true;
    return false;
}

void rules_remove_retired(struct daemon *daemon)
{
    struct containers *containers = &daemon->containers;
    if (containers->retired.count || containers->retired_serials.count)
        plan_wait_for_readers();
    VECTOR_FOR_EACH (plan, &containers->retired) {
        plan_uninstall(&daemon->programs, *plan);
        plan_free(plan);
    }
    VECTOR_FOR_EACH (serial, &containers->retired_serials)
        plan_forget(&daemon->programs, REPLACEMENT_KEY(*serial));
    if (containers->retired_serials.count)
        plan_purge(&daemon->programs, is_retired, containers);
    containers->retired.count = containers->retired_serials.count = 0;
}

/* Containers have what the other scopes, and their second copy in a reload, leave of their room. */
static int check_room(const struct daemon *daemon, const struct container *container,
                      const struct host_config *config, const struct host_scope *scope,
                      const struct compiled_plan *plan, struct error *error)
{
    for (size_t table = 0; table < TABLE_COUNT; table++) {
        size_t room = table_shapes[table].room;
        size_t needed = entries_of(plan, table);
        size_t taken = daemon->containers.size.entries[table] - entries_of(container->plan, table);
        VECTOR_FOR_EACH (other, &config->scopes)
            taken += other->match.kind == MATCH_CONTAINER ? 0 : 2 * other->entries[table];
        if (needed > scope->entries[table] + room / SHARE_OF_FILES)
            return error_set(
                error, E2BIG,
                "its files make its rules need %zu entries in a kernel table; look for "
                "many or very deep submodules and symlinks in its workspace",
                needed);
        if (needed && taken + needed > room - room / SHARE_OF_RETIRED)
            return error_set(error, ENOSPC,
                             "the containers' rules fill the kernel's tables; fold the rules into "
                             "directories and ranges");
    }
    return 0;
}

static int install(struct daemon *daemon, struct container *container, struct compiled_plan **plan,
                   struct error *error)
{
    struct control arguments = {.slot = container->slot};
    (void)programs_control(&daemon->programs, CONTROL_BEGIN_RELOAD, &arguments);
    struct plan *head = &(*plan)->head;
    head->key = REPLACEMENT_KEY(arguments.serial);
    head->id = CONTAINER_KEY(container->place.cgroup_id);
    head->serial = arguments.serial;
    head->slot = container->slot;
    head->flags |= PLAN_REMOVED_LINKS;
    int result = plan_install(&daemon->programs, *plan, error);
    if (result < 0)
        return result;
    if ((result = container_switch_plan(daemon, container, head->key, error)) < 0) {
        plan_uninstall(&daemon->programs, *plan);
        return result;
    }
    rules_retire(&daemon->containers, container);
    for (size_t table = 0; table < TABLE_COUNT; table++) {
        daemon->containers.size.entries[table] += entries_of(*plan, table);
        /* Taking the entries out again needs only their keys. */
        free(TAKE_PTR((*plan)->tables[table].values));
    }
    container->plan = TAKE_PTR(*plan);
    return 0;
}

/* One container's change of rules. */
struct change {
    const struct host_config *config;
    const struct host_scope *scope; /* NULL if none matches it any more */
    struct container_view view;
    struct host_scope next; /* as container.rules; afterwards it holds the old ones */
};

static void change_free(struct change *change)
{
    view_close(&change->view);
    host_scope_free(&change->next);
}

static int put_in_force(struct daemon *daemon, struct container *container, struct change *change,
                        struct error *error)
{
    struct host_scope *next = &change->next;
    container_switch_log(daemon, container, next);
    int result = container_update_gateway(daemon, container, next, change->view.network, error);
    struct plan_options options = {.policy = &next->policy,
                                   .audit = next->audit,
                                   .routing = event_sink_routing(&container->sink),
                                   .root = change->view.root < 0 ? NULL : &change->view.root};
    AUTO(plan_free) struct compiled_plan *plan = NULL;
    if (result < 0 || (result = plan_compile(&options, &plan, error)) < 0 ||
        (change->scope && !next->fault &&
         (result = check_room(daemon, container, change->config, change->scope, plan, error)) < 0))
        return result;
    /* Waiting events are explained by the rules that caused them, where this daemon has those. */
    if (container->plan)
        (void)container_drain(daemon, container);
    if ((result = install(daemon, container, &plan, error)) < 0)
        return result;
    struct host_scope *rules = &container->rules;
    struct host_scope old = *rules;
    *rules = (struct host_scope){.name = old.name,
                                 .audit = old.audit,
                                 .policy = next->policy,
                                 .state = next->state,
                                 .fault = next->fault};
    *next = (struct host_scope){.name = next->name, .policy = old.policy, .fault = old.fault};
    return 0;
}

static int load(const struct daemon *daemon, const struct container *container,
                struct change *change, struct error *error)
{
    const struct host_scope *scope = change->scope;
    change->view = (struct container_view){-1, -1};
    change->next = (struct host_scope){.name = scope ? xstrdup(scope->name) : NULL,
                                       .audit = !scope || scope->audit};
    int result = place_open_view(&container->place, &change->view, error);
    if (scope && result < 0)
        return result;
    if (scope)
        return loader_load_for_container(daemon, change->config, scope, change->view.root,
                                         &change->next, error);
    *VECTOR_PUSH(&change->next.policy.files) = (struct file_rule){
        .effects = FILE_READ | FILE_WRITE | FILE_DEVICE_READ | FILE_DEVICE_WRITE | FILE_CONNECT,
        .pattern.path = xstrdup("/"),
        .origin = origin_of_base()};
    return 0;
}

int rules_apply_first(struct daemon *daemon, struct container *container, struct error *error)
{
    AUTO(change_free) struct change change = {.config = daemon->config};
    change.scope = oci_find_scope(change.config, &container->place.oci, NULL);
    int result = load(daemon, container, &change, error);
    if (result == 0 && change.next.fault)
        return error_set(error, EINVAL, "%s", change.next.fault);
    return result < 0 ? result : put_in_force(daemon, container, &change, error);
}

void rules_apply(struct daemon *daemon, struct container *container,
                 const struct host_config *config)
{
    AUTO(change_free) struct change change = {.config = config};
    const struct host_scope *rival = NULL;
    change.scope = oci_find_scope(config, &container->place.oci, &rival);
    struct error error;
    int result = load(daemon, container, &change, &error);
    if (result < 0 || (result = put_in_force(daemon, container, &change, &error)) < 0) {
        host_scope_narrow(&change.next, SCOPE_CLOSED, error.text);
        result = put_in_force(daemon, container, &change, &error);
    }
    struct error ignored;
    bool has_old_rules = container->plan || container->earlier_plans[0];
    if (result < 0 && !has_old_rules && !container->rules.audit)
        (void)container_switch_plan(daemon, container, REPLACEMENT_KEY(0), &ignored);
    if (result < 0)
        container_warn(container, "container-stale", "%s: %s",
                       has_old_rules ? "keeps its old rules" : "has no rules", error.text);
    else if (container->rules.fault && !container_has_ended(container))
        container_warn(container, "container-closed", "is %s until this is mended and reloaded: %s",
                       host_scope_state_name(&container->rules), container->rules.fault);
    else if (rival)
        container_warn(container, "container-in-two-scopes",
                       "is bound by the scope %s alone, though %s matches it too",
                       change.scope->name, rival->name);
    if (daemon->containers.retired.count + daemon->containers.retired_serials.count >= MAX_RETIRED)
        rules_remove_retired(daemon);
}
