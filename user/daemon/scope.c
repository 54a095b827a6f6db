#include "daemon/scope.h"

#include <string.h>

#include "engine/privileged/clean_up.h"
#include "engine/privileged/install.h"

#define GATEWAY_USER "65534"

static __u32 slot_of(__u32 index)
{
    return MAX_SANDBOXES + index;
}

struct scope *scope_open(const struct daemon *daemon, const struct host_scope *config, __u32 index,
                         uint64_t identity, struct error *error)
{
    AUTO_FREE struct scope *scope = xcalloc(1, sizeof(*scope));
    *scope = (struct scope){.config = config,
                            .index = index,
                            .identity = identity,
                            .started = time(NULL),
                            .ring = {.fd = -1}};
    struct slot slot = {0};
    (void)programs_read_slot(&daemon->programs, slot_of(index), &slot);
    if (config->match.kind != MATCH_CONTAINER &&
        ring_open(&daemon->programs, slot_of(index), slot.serial, &scope->ring, error) < 0)
        return NULL;
    scope->name = xstrdup(config->name);
    event_sink_init(&scope->sink, &config->policy,
                    &(struct logger_options){.fd = daemon->log.fd,
                                             .sandbox = scope->name,
                                             .audit = config->audit,
                                             .is_scope = true});
    return TAKE_PTR(scope);
}

static void stop_gateways(struct scope *scope)
{
    for (size_t i = 0; i < GATEWAY_COUNT; i++)
        event_sink_stop_gateway(&scope->sink, i);
}

int scope_start_gateway(const struct host_scope *config, struct gateway_options options,
                        struct gateway_link **out, struct error *error)
{
    AUTO(account_free) struct account nobody = {0};
    int result = account_find(GATEWAY_USER, &nobody, error);
    options.policy = &config->policy;
    options.user = options.caller = &nobody;
    options.environment = environ;
    options.directory = DAEMON_DIRECTORY;
    options.audit = config->audit;
    return result < 0 ? result : gateway_start(&options, out, error);
}

static int start_gateway(const struct loaded_programs *programs, const struct host_scope *config,
                         struct control binding, struct gateway_link **out, struct error *error)
{
    if (programs_control(programs, CONTROL_BIND_CHILDREN, &binding) < 0)
        return error_set(error, EIO, "cannot put a gateway under the other scopes");
    int result = scope_start_gateway(config, (struct gateway_options){0}, out, error);
    (void)programs_control(programs, CONTROL_BIND_CHILDREN, &(struct control){0});
    return result;
}

/* A reload keeps a gateway where it can, since tasks cache the addresses in its DNS answers. */
static int update_gateways(const struct loaded_programs *programs, struct scope *scope,
                           const struct host_scope *config, const struct host *table,
                           __u32 partners, struct error *error)
{
    struct event_sink *sink = &scope->sink;
    bool is_needed = table->named >> scope->index & 1;
    bool partner_is_new = false;
    for (__u32 i = 0; i < MAX_SCOPES; i++)
        partner_is_new |= partners >> i & 1 && table->born[i] == table->generation;
    if (!is_needed || partners != scope->partners || partner_is_new || sink->has_died[0] ||
        sink->has_died[1])
        stop_gateways(scope);
    scope->partners = partners;

    int result = 0;
    for (size_t i = 0; is_needed && result == 0 && i <= (partners != 0); i++) {
        struct control binding = {.number = i ? partners : 0, .serial = table->generation};
        result = sink->gateways[i]
                     ? gateway_reload(sink->gateways[i], &config->policy, error)
                     : start_gateway(programs, config, binding, &sink->gateways[i], error);
    }
    return result;
}

int scope_prepare(const struct loaded_programs *programs, struct scope *scope,
                  const struct host_scope *config, const struct host *table, __u32 partners,
                  struct compiled_plan **out, struct error *error)
{
    int result = update_gateways(programs, scope, config, table, partners, error);
    struct plan_options options = {.policy = &config->policy, .audit = config->audit};
    options.routing = event_sink_routing(&scope->sink);
    AUTO(plan_free) struct compiled_plan *plan = NULL;
    if (result < 0 || (result = plan_compile(&options, &plan, error)) < 0)
        return result;

    struct control next = {0};
    (void)programs_control(programs, CONTROL_NEXT_SERIAL, &next);
    struct plan *head = &plan->head;
    head->scope = 1U << scope->index;
    head->born = table->born[scope->index];
    head->key = SCOPE_KEY(table->generation, head->scope);
    head->serial = SCOPE_SERIAL | next.serial;
    head->slot = slot_of(scope->index);
    head->flags |= PLAN_REMOVED_LINKS;
    if ((result = plan_install(programs, plan, error)) == 0)
        *out = TAKE_PTR(plan);
    return result;
}

void scope_announce(const struct scope *scope)
{
    logger_start(scope->sink.logger,
                 &(struct start_event){.engine = "bpf",
                                       .workspace = scope->config->policy.workspace,
                                       .uid = scope->config->match.uid});
}

void scope_switch(const struct loaded_programs *programs, struct scope *scope,
                  const struct host_scope *config, struct compiled_plan *plan)
{
    if (config) {
        scope->config = config;
        scope->sink.decoder.policy = &config->policy;
    }
    if (scope->plan)
        plan_uninstall(programs, scope->plan);
    if (!scope->is_announced)
        scope_announce(scope);
    scope->is_announced = true;
    plan_free(&scope->plan);
    scope->plan = plan;
}

bool scope_drain_ring(const struct loaded_programs *programs, __u32 slot, struct ring *ring,
                      struct event_sink *sink)
{
    struct engine_listener listener = event_sink_listener(sink);
    bool has_more = ring_drain(ring, listener.on_kernel_event, listener.context);
    uint64_t lost = ring_take_lost(programs, slot);
    if (lost)
        event_sink_lost(sink, lost);
    return has_more;
}

bool scope_drain(const struct loaded_programs *programs, struct scope *scope)
{
    return scope_drain_ring(programs, slot_of(scope->index), &scope->ring, &scope->sink);
}

struct scope *scope_find(const struct daemon *daemon, const char *name)
{
    for (size_t i = 0; name && i < MAX_SCOPES; i++)
        if (daemon->scopes[i] && !strcmp(daemon->scopes[i]->name, name))
            return daemon->scopes[i];
    return NULL;
}

void scope_close(struct scope **scope)
{
    if (!*scope)
        return;
    stop_gateways(*scope);
    (void)event_sink_flush(&(*scope)->sink);
    event_sink_free(&(*scope)->sink);
    ring_close(&(*scope)->ring);
    plan_free(&(*scope)->plan);
    free((*scope)->name);
    free(TAKE_PTR(*scope));
}

void scope_clear_slot(const struct loaded_programs *programs, __u32 index)
{
    struct slot slot;
    if (programs_read_slot(programs, index, &slot) == 0)
        clean_up_slot(programs, index, &slot);
    (void)programs_control(programs, CONTROL_RESET_SLOT, &(struct control){.slot = index});
}
