/*
 * Putting a configuration in force. The daemon installs every new plan beside the old, switches to
 * them with one write to a map, and then removes the old ones.
 */
#include <string.h>
#include <sys/stat.h>

#include "daemon/generation.h"
#include "daemon/loader.h"
#include "daemon/scope.h"
#include "daemon/upgrade.h"
#include "engine/privileged/install.h"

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
    int result = programs_open(&programs, error);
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
        scope_clear_slot(&daemon->programs, index);
    if (!scope || scope->identity != table->identity[index] ||
        scope->config->audit != config->audit)
        scope = scope_open(daemon, config, index, table->identity[index], error);
    if (!scope)
        return -EIO;
    change->scopes[index] = scope;
    change->configs[index] = config;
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
            scope_switch(programs, *old, NULL, NULL);
            event_sink_end(&(*old)->sink, &(struct exit_event){0});
            scope_close(old);
        }
        if ((*old = change->scopes[i])) {
            scope_switch(programs, *old, change->configs[i], change->plans[i]);
        } else if (was_active >> i & 1) {
            scope_clear_slot(programs, i);
            ring_discard(programs, MAX_SANDBOXES + i);
        }
    }
}

static int apply(struct daemon *daemon, const struct host_config *config, struct error *error)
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
    if (result < 0 || (result = generation_publish(&change.next, config, error)) < 0) {
        discard(daemon, &change);
        return result;
    }
    commit(daemon, &change, previous.active);
    if (!daemon->config) {
        generation_purge(&daemon->programs);
        upgrade_retire();
    }
    return 0;
}

void daemon_restart_gateways(struct daemon *daemon)
{
    bool has_died = false;
    for (size_t i = 0; i < MAX_SCOPES; i++)
        for (size_t k = 0; daemon->scopes[i] && k < GATEWAY_COUNT; k++)
            has_died |= daemon->scopes[i]->sink.has_died[k];
    struct error error;
    if (has_died && apply(daemon, daemon->config, &error) < 0)
        report("%s", error.text);
}

static void free_config(struct host_config **config)
{
    if (*config)
        host_config_free(*config);
    free(*config);
}

void daemon_switch_log(struct daemon *daemon, struct log_file log)
{
    for (size_t i = 0; i < MAX_SCOPES; i++)
        if (daemon->scopes[i])
            logger_switch(daemon->scopes[i]->sink.logger, log.fd);
    log_file_close(&daemon->log);
    daemon->log = log;
}

/* If this scope's policy did not load, gives the scope in force whose rules it keeps, or NULL. */
static struct host_scope *find_kept_scope(const struct daemon *daemon,
                                          const struct host_scope *scope)
{
    if (!daemon->config || scope->state != SCOPE_UNREADABLE)
        return NULL;
    VECTOR_FOR_EACH (old, &daemon->config->scopes)
        if (!strcmp(old->name, scope->name))
            return old;
    return NULL;
}

/* A policy that is kept belongs to both configurations until unshare_policies. */
static void complete_scopes(const struct daemon *daemon, struct host_config *config)
{
    VECTOR_FOR_EACH (scope, &config->scopes) {
        const struct host_scope *old = find_kept_scope(daemon, scope);
        VECTOR_FOR_EACH (warning, &scope->policy.warnings)
            report("warning: %s", *warning);
        scope_add_daemon_rules(&scope->policy, daemon->cli_path);
        if (!old)
            continue;
        policy_free(&scope->policy);
        scope->policy = old->policy;
        scope->keeps_old_rules = old->state != SCOPE_UNREADABLE || old->keeps_old_rules;
    }
}

/* Takes each kept policy out of the configuration that is about to be freed. */
static void unshare_policies(const struct daemon *daemon, struct host_config *config,
                             bool is_in_force)
{
    VECTOR_FOR_EACH (scope, &config->scopes) {
        struct host_scope *old = find_kept_scope(daemon, scope);
        if (old)
            (is_in_force ? old : scope)->policy = (struct policy){0};
    }
}

int daemon_load(struct daemon *daemon, struct error *error)
{
    AUTO(free_config) struct host_config *config = xcalloc(1, sizeof(*config));
    int result = loader_load_config(daemon, config, error);
    if (result < 0)
        return result;
    /* Any user can fill a disk, and the scopes matter more than their log. */
    struct log_file log;
    if (log_file_open(config->log_path, &log, error) < 0)
        *VECTOR_PUSH(&config->warnings) =
            xasprintf("%s; decisions are lost until it opens", error->text);
    complete_scopes(daemon, config);
    daemon_switch_log(daemon, log);

    result = apply(daemon, config, error);
    unshare_policies(daemon, config, result == 0);
    if (result == 0) {
        AUTO(string_list_free) string_list faults = host_config_faults(config);
        VECTOR_FOR_EACH (fault, &faults)
            report("warning: %s", *fault);
        struct host_config *old = daemon->config;
        daemon->config = config;
        config = old;
        return 0;
    }
    /* The kernel still has the old rules, but some gateways may have been given the new. */
    struct error second;
    if (daemon->config && log_file_open(daemon->config->log_path, &log, &second) == 0)
        daemon_switch_log(daemon, log);
    if (daemon->config && apply(daemon, daemon->config, &second) < 0)
        report("%s", second.text);
    return result;
}

static void drop_additions(host_additions *additions, size_t kept)
{
    while (additions->count > kept) {
        const struct host_addition *last = &additions->items[--additions->count];
        free(last->scope);
        free(last->name);
        free(last->value);
    }
}

/* Fails if the named scope's policy did not load, or any scope's if the name is NULL. */
static int check_policies_were_read(const struct host_config *config, const char *name,
                                    struct error *error)
{
    VECTOR_FOR_EACH (scope, &config->scopes) {
        if (scope->state != SCOPE_UNREADABLE || (name && strcmp(name, scope->name) != 0))
            continue;
        AUTO_FREE char *fault = host_scope_describe_fault(scope);
        return error_set(error, EINVAL, "%s", fault);
    }
    return 0;
}

int daemon_reload(struct daemon *daemon, const string_list *words, struct error *error)
{
    size_t before = daemon->additions.count;
    AUTO(string_list_free) string_list added = {0};
    for (size_t i = 1; words && i + 1 < words->count; i += 2) {
        *VECTOR_PUSH(&daemon->additions) = (struct host_addition){
            xstrdup(words->items[0]), xstrdup(words->items[i]), xstrdup(words->items[i + 1])};
        string_list_add(&added, words->items[i]);
        string_list_add(&added, words->items[i + 1]);
    }
    *VECTOR_PUSH(&added) = NULL;
    int result = daemon_load(daemon, error);
    if (result < 0)
        report("the old configuration stays in force: %s", error->text);
    else
        result = check_policies_were_read(daemon->config, words ? words->items[0] : NULL, error);
    if (result < 0)
        drop_additions(&daemon->additions, before);
    daemon->reloads[result == 0]++;
    for (size_t i = 0; i < MAX_SCOPES; i++) {
        struct scope *scope = daemon->scopes[i];
        if (scope)
            event_sink_reload(
                &scope->sink,
                &(struct reload_event){
                    .added = words && !strcmp(words->items[0], scope->name) ? added.items : NULL,
                    .error = result < 0 ? error->text : NULL});
    }
    return result;
}
